"""Runs the manual from its own text."""
