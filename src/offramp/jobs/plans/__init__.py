"""Jobs that measure levels, and choose, prove and bundle plans."""
