"""Downloading the public cohorts."""
