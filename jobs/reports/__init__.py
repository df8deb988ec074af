"""SQL in; tables, figures and HTML out."""
