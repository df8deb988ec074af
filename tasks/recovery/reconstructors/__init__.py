"""The interface of all reconstructors, the linear ones, and their scores."""
