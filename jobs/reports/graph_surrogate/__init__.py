"""Sections on the experiments that the graph-surrogate study adds to `core`."""
