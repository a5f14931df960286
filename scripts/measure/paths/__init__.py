"""Every way to use paac, timed beside what a user would pick instead."""
