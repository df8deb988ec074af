"""The names of the rules that turn probabilities into a call."""

MOST_PROBABLE = "most-probable"
# The share of the target class's validation records that each threshold must find.
SOUGHT_SENSITIVITY = {"sensitivity-70": 0.7, "sensitivity-80": 0.8, "sensitivity-90": 0.9}
RULES = (MOST_PROBABLE, *SOUGHT_SENSITIVITY)
