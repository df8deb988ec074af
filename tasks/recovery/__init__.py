"""Which missing leads can be rebuilt from the others, and within what interval."""
