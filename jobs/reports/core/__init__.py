"""The sections on what `core` computes."""
