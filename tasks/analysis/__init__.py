"""What one recording shows: its measurements, its class, and how far to trust them."""
