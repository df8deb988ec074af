"""The recoverability study: which missing leads can be rebuilt, and within what interval."""
