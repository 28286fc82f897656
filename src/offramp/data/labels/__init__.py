"""Where an image file gets its class and its split from: folders, or tables."""
