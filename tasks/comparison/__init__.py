"""Our figures beside the published ones, which feed no computation."""
