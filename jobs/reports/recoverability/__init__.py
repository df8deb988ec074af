"""The chapter on which missing leads can be rebuilt."""
