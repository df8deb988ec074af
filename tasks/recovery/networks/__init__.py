"""The published networks, and the training that all networks share."""
