"""The experiments of the graph-surrogate study that go beyond `core`."""
