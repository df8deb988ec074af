"""Summary figures and their intervals."""
