"""Early-exit cascades for image classifiers on small boards."""
