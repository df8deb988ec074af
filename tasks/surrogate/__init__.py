"""Models that redraw a beat from a few named parameters."""
