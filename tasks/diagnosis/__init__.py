"""Descriptors of a beat, and the classifiers that read them."""
