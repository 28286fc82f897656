"""What `offramp run` and `offramp init` show while they work."""
