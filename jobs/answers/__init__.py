"""Answers about a few recordings, computed directly."""
