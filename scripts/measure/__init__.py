"""The scripts that make the manual's figures. scripts/check lists and runs them."""
