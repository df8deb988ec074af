"""One module for each question that the recoverability study asks."""
