"""Each pure function wrapped once as a task, with its resources and its table."""
