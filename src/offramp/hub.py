"""Files on the Hugging Face Hub. Each address has a place in the user's cache, and is downloaded once."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from platformdirs import user_cache_path

from offramp.errors import OfframpError


def _cache() -> Path:
    return user_cache_path("offramp") / "hub"


def place_of(address: str) -> Path:
    from huggingface_hub import parse_hf_uri

    with suppress(ValueError):
        uri = parse_hf_uri(address)
        parts = [*uri.id.split("/"), quote(uri.revision or "main", safe=""), *uri.path_in_repo.split("/")]
        if uri.type == "model" and not {"", ".", ".."} & set(parts):
            return _cache().joinpath(*parts)
    raise ValueError("write hf://OWNER/REPOSITORY/FILE, or hf://OWNER/REPOSITORY@REVISION/FILE")


def is_on_hub(path: Path) -> bool:
    return path.is_relative_to(_cache())


def fetch(path: Path) -> None:
    """Download a file that has a place in the cache, unless it is there."""
    if not is_on_hub(path) or ".." in path.parts or path.exists():
        return
    from huggingface_hub import hf_hub_download

    owner, repository, revision, *rest = path.relative_to(_cache()).parts
    folder = _cache() / owner / repository / revision
    try:
        hf_hub_download(f"{owner}/{repository}", "/".join(rest), revision=unquote(revision), local_dir=folder)
    except Exception as error:  # The hub's errors, and its HTTP client's, have no common base.
        address = f"hf://{owner}/{repository}@{revision}/{'/'.join(rest)}"
        raise OfframpError(
            f"Cannot download {address}: {error}\nCheck the address, and set HF_TOKEN if it is private."
        ) from error
