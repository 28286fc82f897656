"""Which part of a photo each model sees, and at what size."""
