"""Whole recordings at 100 Hz, and where their waves lie."""
