"""Plain functions that compose steps, from frozen, typed settings."""
