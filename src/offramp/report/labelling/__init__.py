"""The page on which a user labels the images that would help the proof most."""
