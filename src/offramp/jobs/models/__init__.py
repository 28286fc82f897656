"""Jobs that train, convert and check a model."""
