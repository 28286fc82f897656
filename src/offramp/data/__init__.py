"""Readers, and the one prepared format that they feed."""
