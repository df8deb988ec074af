"""The chapter on `lead-advice`."""
