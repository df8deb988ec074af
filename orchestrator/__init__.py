"""Task graphs, content keys and scheduling on Ray. Knows nothing of ECGs."""
