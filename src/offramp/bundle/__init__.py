"""A plan as files that run without offramp."""
