"""Bring a trained model to one form, pixels in and logits out, and check that it is fed correctly."""
