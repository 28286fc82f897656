"""What all sections of the config share."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from offramp.hub import place_of


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return a sentence with the choice nearest to a word, or with all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower, n=1)
    if nearest:
        return f"Did you mean {by_lower[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower.values())}."


def _check_name(name: str) -> str:
    if not re.fullmatch(r"(?![.\s])[^/\\{}<>\x00-\x1f]{1,80}(?<!\s)", name):
        raise ValueError(
            "a name becomes a folder, so use 1 to 80 characters without / \\ { } < or >, "
            "and no leading dot or outer space"
        )
    return name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _square(value: Any) -> Any:
    return (value, value) if isinstance(value, int | str) else value


def _from_hub(value: Any) -> Any:
    return place_of(value) if isinstance(value, str) and value.startswith("hf://") else value


Side = Annotated[int, Field(ge=1, le=8192)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_square)]
Name = Annotated[str, AfterValidator(_check_name)]
File = Annotated[Path, AfterValidator(Path.expanduser)]
HubFile = Annotated[File, BeforeValidator(_from_hub)]
ONE_OR_MORE = BeforeValidator(_as_list)
ANY_CASE = BeforeValidator(_lower)
DISTINCT = AfterValidator(lambda values: list(dict.fromkeys(values)))
