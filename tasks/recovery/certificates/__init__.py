"""Segment bases, and what a lead set can see of them."""
