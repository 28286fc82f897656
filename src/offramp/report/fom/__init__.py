"""`offramp fom`: read a table of the user's own measurements, and rank its rows."""
