"""Images without labels: listing, reading and splitting them, and the labels that come later."""
