"""Our default reconstructor: missing leads with bands, and an answer on ST level."""
