"""One module a file format. Each gives channels as stored, and imports its library lazily."""
