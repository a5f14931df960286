"""The checks of `paac watch` in a browser. Each `check_` function gets a `Viewer`."""
