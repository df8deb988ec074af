"""Reading recordings and listing cohorts."""
