"""paac's environments for other trainers, with the interfaces of ale-py and EnvPool."""
