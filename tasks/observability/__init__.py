"""What a set of leads says about a surrogate's parameters."""
