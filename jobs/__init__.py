"""Studies, the steps that they compose, and reports on their results."""
