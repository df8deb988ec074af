"""What every answer about a patient says of itself."""

RESEARCH_ONLY = "For research, not diagnosis."
