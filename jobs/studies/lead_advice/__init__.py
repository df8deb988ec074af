"""The study that scores lead sets for a device."""
