"""Leadwise: what a set of ECG leads can and cannot say about the heart."""
