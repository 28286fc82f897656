"""The exceptions that users see without a traceback."""

ERROR_MARK = "Stopped: "
"""What comes before such an error in a job's log."""


class OfframpError(Exception):
    """A fault that the user can mend. Its message names the thing, the cause and the remedy."""


class NotConvertible(OfframpError):
    """A level has no faithful form for a runtime or precision. The report lists it, and the rest goes on."""
