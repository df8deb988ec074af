"""Thresholds and intervals with finite-sample guarantees."""
