"""Read the settings of a Hugging Face image processor, as in `preprocessor_config.json`."""

from typing import Any

_RESAMPLING = {0: "nearest", 2: "linear", 3: "cubic"}
_LEAST_STRETCHED_SIDE = 384
"""From this size on, a processor with a `crop_pct` stretches the photo instead."""


def preprocess_from(config: dict[str, Any]) -> dict[str, Any]:
    """Return them as keys of `preprocess`."""
    rescales = config.get("do_rescale") is not False
    found: dict[str, Any] = {
        "divide": round(1 / (config.get("rescale_factor") or 1 / 255), 4) if rescales else 1
    }
    # MobileViT's processor, the one that flips channels, lists a mean that it does not use.
    normalises = config.get("do_normalize", "do_flip_channel_order" not in config)
    if normalises and config.get("image_mean") and config.get("image_std"):
        found |= {"mean": config["image_mean"], "std": config["image_std"]}
    if config.get("do_flip_channel_order"):
        found["channels"] = "bgr"
    if config.get("do_resize") is False or not (size := _size(config.get("size"))):
        return found
    found |= {"resize": size, "interpolation": _RESAMPLING.get(config.get("resample", 2), "cubic")}
    if config.get("do_center_crop") and (crop := _size(config.get("crop_size"))):
        found["crop"] = crop
    elif config.get("crop_pct") and isinstance(size, int) and size < _LEAST_STRETCHED_SIDE:
        found |= {"resize": int(size / config["crop_pct"]), "crop": size}
    return found


def _size(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return [value["height"], value["width"]] if value.get("height") else value.get("shortest_edge")
