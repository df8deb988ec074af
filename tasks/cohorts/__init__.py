"""Which recordings a study uses, with their patients, splits and labels."""
