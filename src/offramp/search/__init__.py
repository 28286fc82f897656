"""Choosing plans: GP-UCB, the exact sweep and the risk bound."""
