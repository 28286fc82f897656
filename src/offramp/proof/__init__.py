"""The accuracy promise: bounds, and the sequence of plans that is tested."""
