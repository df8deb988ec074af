"""Every experiment of the graph-surrogate study, on top of `core`."""
