"""The trainers that paac is timed beside."""
