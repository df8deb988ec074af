"""The science, as plain typed functions with their settings and row types."""
