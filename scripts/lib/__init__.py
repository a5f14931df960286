"""What the scripts share. Nothing here is typed."""
