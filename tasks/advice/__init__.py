"""Which leads a device should have."""
