"""The kinds of level, and their scores."""
