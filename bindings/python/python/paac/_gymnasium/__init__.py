"""Gymnasium's environments for paac's trainer, which calls `_environments` and `_vector`."""
