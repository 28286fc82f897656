"""Typed settings, a module for each section."""
