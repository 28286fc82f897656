"""Find a model's pixel scale, class order and framing by trying the usual ones on a few labelled photos."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.agent.run import fit_image, resized_and_cropped
from offramp.config.preprocess import Preprocess
from offramp.data.collection import Rows
from offramp.data.prepared import Split
from offramp.errors import OfframpError
from offramp.framing.views import stated_framing
from offramp.importers.checks import is_near_chance
from offramp.importers.class_order import best_order, evident_order, in_evident_order, is_certain
from offramp.importers.evidence import TRIAL_IMAGES, Attempt, attempt_of
from offramp.importers.feeding_checks import other_scales
from offramp.importers.geometry import try_framings, usual_framings
from offramp.importers.onnx_file import source_scores
from offramp.importers.onnx_graph import Source, with_logits, wrapped
from offramp.starter.photos import Photos

FIRST_LOOK, SECOND_LOOK = 48, 160
_HOPELESS = 0.15
"""So far behind the best at the first look, a scale gets no second."""
_MOST_ORDERING_PHOTOS, _EACH_CLASS = 1000, (3, 20)
_SAMPLED_CLASSES, _EACH_SAMPLED = 30, 5


class Trials:
    def __init__(self, source: Source, photos: Photos, start: Preprocess) -> None:
        self.source, self.photos, self.start = source, photos, start
        self.classes = photos.found.classes
        self._framing = stated_framing(start) or usual_framings(source, start, False)[0]

    def _split(self, places: Rows) -> Split:
        return Split(np.stack([self._image(at) for at in places]), self.photos.labels[places])

    def _image(self, at: int) -> NDArray[np.uint8]:
        photo, how, files = self.photos.photo(at), self._framing, self.photos.found.files
        if files and files.kept_size:
            return fit_image(photo, (*files.kept_size, files.channels))
        return resized_and_cropped(photo, *how.crop, asdict(how)) if files else photo

    def _first(self, count: int) -> Split:
        return self._split(np.arange(min(count, len(self.photos.rows))))

    def _in_graph(self, how: Preprocess) -> Preprocess:
        framed = {"resize": None, "crop": None, "antialias": False}
        return how.model_copy(update=framed) if self.photos.need_framing else how

    def _logits(self, how: Preprocess, images: Split) -> NDArray[np.float32]:
        scores = source_scores(self.source, self._in_graph(how), images.images)
        return np.log(scores + 1e-20) if scores.min() >= 0 and scores.max() <= 1 else scores

    def _in_order(self, logits: NDArray[np.float32], names: list[str], images: Split) -> Attempt:
        places = {name: at for at, name in enumerate(names)}
        return Attempt(logits[:, [places[name] for name in self.classes]], images.labels)

    def scales(self) -> list[Preprocess]:
        others = other_scales(self.start, self.source.shape[2])
        return [self.start, *(self.start.model_copy(update=keys) for keys in others)]

    def for_new_classifier(self, scales: list[Preprocess]) -> Preprocess:
        """Each scale is judged by a last layer that is fitted under it."""
        if len(scales) == 1:
            return scales[0]
        images, outcomes = self._split(self.photos.of_each_class(SECOND_LOOK // 10, 10)), []
        for how in scales:
            graph = wrapped(self.source, self._in_graph(how), images.images.shape[1:])
            outcomes.append(
                attempt_of(with_logits(graph, None, images.images[:8]), images, len(self.classes))
            )
        return scales[_best(outcomes)]

    def scale_and_order(self, scales: list[Preprocess], orders: list[list[str]]) -> Preprocess:
        """Both lists start with the likeliest, which is kept unless another fits better."""
        for count in (FIRST_LOOK, SECOND_LOOK):
            images, tried = self._first(count), list[tuple[Preprocess, Attempt]]()
            for how in scales:
                logits = self._logits(how, images)
                outcomes = [self._in_order(logits, names, images) for names in orders]
                best = _best(outcomes)
                tried.append((how.model_copy(update={"classes": orders[best]}), outcomes[best]))
            # Otherwise the right scale in a wrong order could lose to a wrong scale.
            mended = [in_evident_order(attempt) for _, attempt in tried]
            most = max(attempt.accuracy for attempt in mended)
            scales = [how for how, one in zip(scales, mended, strict=True) if one.accuracy > most - _HOPELESS]
            if len(scales) == 1 and most > 0.5:
                break
        how, attempt = tried[_best(mended)]
        if is_near_chance(attempt):
            return self._with_learnt_order(self._scale_in_any_order(), orders[0])
        is_in_order = (evident_order(attempt) == np.arange(len(self.classes))).all()
        return how if is_in_order else self._with_learnt_order(how, how.classes or self.classes)

    def _scale_in_any_order(self) -> Preprocess:
        images, scales = (
            self._split(self.photos.of_each_class(_EACH_SAMPLED, _SAMPLED_CLASSES)),
            self.scales(),
        )
        outcomes = [Attempt(self._logits(how, images), images.labels) for how in scales]
        return scales[_best([Attempt(one.logits[:, best_order(one)], one.labels) for one in outcomes])]

    def _with_learnt_order(self, how: Preprocess, names: list[str]) -> Preprocess:
        each = int(np.clip(_MOST_ORDERING_PHOTOS // len(names), *_EACH_CLASS))
        images = self._split(self.photos.of_each_class(each))
        attempt = self._in_order(self._logits(how, images), names, images)
        order = evident_order(attempt)
        if is_near_chance(Attempt(attempt.logits[:, order], attempt.labels)):
            raise OfframpError(
                "it scores near chance on these images with every usual preprocessing and class order. "
                "Check that they are of its classes. To fit it to other classes, add --new-classifier."
            )
        if not is_certain(order, attempt):
            raise OfframpError(
                "its outputs are in another order than the classes, and the images do not show which. Put "
                "a labels.txt beside it, with the name of each output's class on a line."
            )
        meaning = {self.classes[column]: name for name, column in zip(self.classes, order, strict=True)}
        return how.model_copy(update={"classes": [meaning[name] for name in names]})

    def framing(self, how: Preprocess, new_classifier: bool) -> dict[str, Any]:
        """A run tries the same photos, so it will agree."""
        open_how = how.model_copy(update={"resize": None, "crop": None})
        labels = self.photos.labels[: TRIAL_IMAGES[1]]
        trial = try_framings(
            self.source,
            open_how,
            self.photos.photo,
            labels,
            self.classes,
            new_classifier,
            stated_framing(how),
        )
        return {"resize": trial.framing.resize, "crop": trial.framing.crop}


def _best(outcomes: list[Attempt]) -> int:
    """Return 0, unless another fits better than the first."""
    better = [at for at, attempt in enumerate(outcomes) if at and attempt.fits_better_than(outcomes[0])]
    return max(better, key=lambda at: outcomes[at].log_likelihoods.mean(), default=0)
