"""Jobs that turn the user's files into a prepared data set."""
