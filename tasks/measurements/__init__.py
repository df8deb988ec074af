"""Clinical measurements of a beat, at the wave boundaries of its fit."""
