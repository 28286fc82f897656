"""`offramp init`: write a project that runs as it is."""
