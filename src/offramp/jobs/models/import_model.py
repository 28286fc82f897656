"""Import an ONNX model, a user's or one converted from another kind."""

import logging
from dataclasses import replace
from pathlib import Path

import onnx

from offramp.config.preprocess import Preprocess
from offramp.data.prepared import Prepared, Split, open_prepared
from offramp.errors import OfframpError, about
from offramp.framing.views import Framing, Trial, on_stored_images, read_trial, with_framing
from offramp.graphs.edit import work_of
from offramp.graphs.inference import CHECK_IMAGES, REFUSALS
from offramp.importers.checks import check_published, is_near_chance
from offramp.importers.class_order import carried_classes, class_order
from offramp.importers.evidence import TRIAL_IMAGES, Attempt, attempt_of, trial_images
from offramp.importers.feeding_checks import check_feeding
from offramp.importers.geometry import try_framings
from offramp.importers.last_layer import refitted
from offramp.importers.onnx_file import imported, load_onnx, source_scores
from offramp.importers.onnx_graph import Source, inspect, with_logits, wrapped
from offramp.progress import note, timed_work
from offramp.stored import read_json, write_json

MOST_DESIGN_IMAGES = 1000
LEAST_CROPPED_SIDE = 64
"""Nobody crops smaller images for a model that takes them whole."""
log = logging.getLogger(__name__)


def import_model(
    out: Path,
    data: Path,
    name: str,
    preprocess: Preprocess | None,
    unseen: bool,
    file: Path | None = None,
    exported: Path | None = None,
    trained: Path | None = None,
    new_classifier: bool = False,
    geometry: Path | None = None,
    published_top1: float | None = None,
) -> None:
    """Take `file`, or an export rule's folder. Without `preprocess`, that or the train rule's folder has it.

    `import.json` gets the preprocessing from a photo, the one from a stored image, its work and accuracy.
    """
    prepared = open_prepared(data)
    if new_classifier:
        prepared.to_learn_from(name)
    with about(f"models.{name}"):
        if not (prepared.came_split or unseen):
            raise OfframpError(
                "its data set has no held-out images, and if the model has trained on these, every figure "
                "would be inflated. Give the data set val or test folders, or held_out: a folder of new "
                "images. If your new images have no labels, name them as unlabelled, with split: unlabelled. "
                "If the model has seen none of these, say so with unseen_by_model: true."
            )
        stating = trained or (None if preprocess else exported)
        how = Preprocess(**read_json(stating / "input.json")["preprocess"]) if stating else preprocess
        assert how
        learnt_here = bool(trained and read_json(trained / "history.json")["curves"])
        given = load_onnx(exported / "model.onnx" if exported else Path(str(file)))
        source = inspect(given, None if new_classifier else len(prepared.classes))
        if not (how.classes or learnt_here or new_classifier):
            how = how.model_copy(update={"classes": carried_classes(source.class_names, prepared.classes)})
        try:
            trial = None if learnt_here else _trial(source, how, prepared, geometry, new_classifier, name)
            if trial and not how.resize:
                how = with_framing(how, trial.framing)
            in_graph = on_stored_images(how, prepared.framing)
            model = _converted(source, in_graph, prepared, new_classifier)
            # The user hears the accuracy first, since the checks take longer.
            design = None if new_classifier else _on_design_images(model, how, prepared, name)
            if not learnt_here and len(prepared.to_choose_with(1)):
                _check_feeding(source, in_graph, prepared, model, new_classifier)
            if trial:
                _check_framing(trial, prepared)
            if new_classifier:
                model = refitted(model, prepared.train, len(prepared.classes), keep=False)
                design = _on_design_images(model, how, prepared, name)
            if design:
                _check_above_chance(model, prepared, design, learnt_here, name)
        except REFUSALS as error:
            raise OfframpError(f"ONNX Runtime cannot run it on these images: {error}") from error
        if design and published_top1 is not None and not (learnt_here or new_classifier):
            groups, labelled = prepared.val_groups, len(prepared.design.labelled)
            count = len(design.labels) if groups is None else len(set(groups[:labelled]))
            check_published(design.accuracy, published_top1, count)
    onnx.save(model, out / "model.onnx")
    record = {
        "preprocess": how.model_dump(),
        "preprocess_in_graph": in_graph.model_dump(),
        "work": work_of(model),
        "top1": design.accuracy if design else None,
        "design_images": len(design.labels) if design else 0,
    }
    write_json(out / "import.json", record)


def _on_design_images(model: onnx.ModelProto, how: Preprocess, data: Prepared, name: str) -> Attempt | None:
    """Say how it scores, if any have labels. Its speed there is the first sign of how long a run takes."""
    labelled = data.design.labelled
    images = labelled.spread(MOST_DESIGN_IMAGES) if len(labelled) else data.design.spread(CHECK_IMAGES)
    with timed_work(work_of(model) * len(images)):
        attempt = attempt_of(model, images)
    if len(labelled):
        note("%s scores %.1f%% on %d design images.", name, 100 * attempt.accuracy, len(images))
        return attempt
    if len(data.train):
        note("%s: no held-out image has a label, so its accuracy is unknown.", name)
    else:
        log.warning(
            "%s: with no labels, nothing shows that its preprocess is right: %s. Compare that with your "
            "training code. Under a wrong one, every figure is about a damaged model.",
            name,
            f"divide {how.divide:g}, mean {how.mean}, std {how.std}, {how.channels}",
        )
    return None


def _trial(
    source: Source, how: Preprocess, data: Prepared, geometry: Path | None, new_classifier: bool, name: str
) -> Trial | None:
    """Photos were tried before they were stored. Images that are stored whole are tried here."""
    if data.framing:
        return read_trial(geometry) if geometry else None
    if not len(data.to_choose_with(1)):
        return None
    resized, final = how.sizes(data.image_shape, source.shape)
    height, width = data.image_shape[:2]
    if max(final) < LEAST_CROPPED_SIDE and height * final[1] == width * final[0]:
        return None
    start = Framing((resized[0], resized[1]), (final[0], final[1]), how.interpolation, bool(how.antialias))
    # A crop without a resize says how to take the stored image, too.
    tried = how.model_copy(update={"antialias": bool(how.antialias)})
    tried = with_framing(tried, start) if how.crop and not how.resize else tried
    sized = source if all(source.shape) else replace(source, shape=(*final, source.shape[2]))
    images = data.to_choose_with(TRIAL_IMAGES[1])
    trial = try_framings(
        sized, tried, images.images.__getitem__, images.labels, data.classes, new_classifier, start
    )
    if not tried.resize and trial.framing != start:
        note("%s: preprocess has no resize, so it gets images as {%s}.", name, trial.framing)
    return trial


def _converted(source: Source, how: Preprocess, data: Prepared, new_classifier: bool) -> onnx.ModelProto:
    sample = data.examples.spread(CHECK_IMAGES).images
    outputs = source_scores(source, how, sample[:1]).shape[1]
    return imported(
        source, how, sample, None if new_classifier else class_order(how.classes, data.classes, outputs)
    )


def _check_feeding(
    source: Source, how: Preprocess, data: Prepared, model: onnx.ModelProto, new_classifier: bool
) -> None:
    def judge(other: Preprocess, images: Split) -> Attempt:
        if new_classifier:
            graph = (
                model
                if other == how
                else with_logits(wrapped(source, other, data.image_shape), None, images.images[:8])
            )
            return attempt_of(graph, images, len(data.classes))
        if other == how:
            return attempt_of(model, images)
        scores = source_scores(source, other, images.images)
        order = class_order(how.classes, data.classes, scores.shape[1])
        return Attempt(scores[:, order or slice(None)], images.labels)

    check_feeding(judge, how, source.shape[2], data, data.to_choose_with(trial_images(model)), new_classifier)


def _check_framing(trial: Trial, data: Prepared) -> None:
    if trial.objection:
        raise OfframpError(trial.objection)
    if data.framing and trial.needs_its_aspect and trial.framing.keeps_aspect != data.framing.keeps_aspect:
        raise OfframpError(
            f"it needs photos as {{{trial.framing}}}, but another model of its data set takes them as "
            f"{{{data.framing}}}, and a bundle cannot both crop and stretch a frame. Give the models one "
            "kind of resize, or a data set each."
        )


def _check_above_chance(
    model: onnx.ModelProto, data: Prepared, design: Attempt, learnt_here: bool, name: str
) -> None:
    """A net that was trained here may be just a weak level, so it stops a run only as the reference."""
    if not is_near_chance(design):
        return
    is_small = len(design.labels) < TRIAL_IMAGES[0]
    if learnt_here:
        log.warning("%s scores near chance. Train it for more epochs, or check the labels.", name)
    elif not is_small or is_near_chance(attempt_of(model, data.to_choose_with(TRIAL_IMAGES[1]))):
        raise OfframpError(
            f"it scores {design.accuracy:.1%}, which is near chance, and no common preprocessing or class "
            "order does better. Check its preprocess, and that the images' labels are right."
        )
