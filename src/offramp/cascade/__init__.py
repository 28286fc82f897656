"""Confidence, routing, and a plan's accuracy and cost."""
