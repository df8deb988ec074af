"""Immutable result files and the DuckDB tables made from them."""
