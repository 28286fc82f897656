"""The one exception that users see without a traceback."""

ERROR_MARK = "Stopped: "
"""What comes before such an error in a job's log."""


class OfframpError(Exception):
    """A fault that the user can mend. Its message names the thing, the cause and the remedy."""
