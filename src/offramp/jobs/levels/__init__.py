"""Jobs that make a model's cheap levels, and score them."""
