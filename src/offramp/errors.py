"""The exceptions that users see without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

ERROR_MARK = "Stopped: "
"""What comes before such an error in a job's log."""


class OfframpError(Exception):
    """A fault that the user can mend. Its message names the thing, the cause and the remedy."""


class Unsupported(OfframpError):
    """A runtime or precision cannot run a level faithfully. The report lists it, and the rest goes on."""


@contextmanager
def about(place: str) -> Iterator[None]:
    """Start the message of any error inside with the place in the config that it concerns."""
    try:
        yield
    except OfframpError as error:
        raise type(error)(f"{place}: {error}") from error
