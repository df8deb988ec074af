"""`leadwise advise`."""
