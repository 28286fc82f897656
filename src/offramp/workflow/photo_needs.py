"""Tell, before any job runs, on which models a data set's stored images depend."""

from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from offramp.config.settings import Settings
from offramp.data.archives import is_archive
from offramp.data.labels.tables import file_named, names_in
from offramp.data.walking import data_files, is_image, is_table, is_video
from offramp.errors import OfframpError
from offramp.framing.scan import are_small_and_alike
from offramp.framing.views import Wanted, stated_framing


def wanted_by_models(settings: Settings, dataset: str) -> Wanted:
    if not settings.datasets[dataset].has_image_files:
        return Wanted()
    models = [settings.models[name] for name in settings.models_of(dataset)]
    stated = {view for model in models if (view := stated_framing(model.preprocess))}
    takes_any = any(not (model.comes_trained or model.preprocess.resize) for model in models)
    return Wanted(tuple(sorted(stated, key=repr)), takes_any and has_photos(settings, dataset))


def is_tried(settings: Settings, name: str) -> bool:
    """Whether a model is tried on full-size photos."""
    model = settings.models[name]
    learns_its_framing = model.is_trained and model.preprocess.resize
    return model.comes_trained and not learns_its_framing and has_photos(settings, model.dataset)


def deciding_models(settings: Settings, dataset: str) -> list[str]:
    """Return the models whose framing must be found before photos can be stored."""
    names = settings.models_of(dataset)
    return [
        name for name in names if is_tried(settings, name) and not settings.models[name].preprocess.resize
    ]


def has_photos(settings: Settings, dataset: str) -> bool:
    source = settings.datasets[dataset]
    if not source.has_image_files or source.source_size:
        return False
    labelled = tuple(path for path in (source.path, source.held_out) if path)
    return _may_hold_photos(labelled or tuple(source.unlabelled))


@cache
def _may_hold_photos(paths: tuple[Path, ...]) -> bool:
    # A video has no image's header, so it counts as large.
    images = [image for path in paths for image in _images_of(path)]
    return any(map(is_archive, paths)) or (bool(images) and not are_small_and_alike(images))


def _images_of(path: Path) -> list[Path]:
    # The prepare job says what is wrong with a source that cannot be listed.
    with suppress(OfframpError):
        if path.is_dir():
            return [path / name for name, _ in data_files(path) if is_image(name) or is_video(name)]
        if is_video(path.name):
            return [path]
        if is_table(path.name):
            return [
                file for file in takewhile(bool, (file_named(path, name) for name in names_in(path))) if file
            ]
    return []
