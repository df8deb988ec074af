"""`complete`: the missing leads of users' recordings, with their bands."""
