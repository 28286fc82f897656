"""The kinds of cheap level: where each starts from, and how long it trains."""
