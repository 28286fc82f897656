"""The one exception that users see without a traceback."""


class OfframpError(Exception):
    """A fault that the user can mend. Its message names the thing, the cause and the remedy."""
