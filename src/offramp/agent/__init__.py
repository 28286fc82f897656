"""What runs on the board: Python 3.8, NumPy and one runtime."""
