"""Reaching a device and measuring on it."""
