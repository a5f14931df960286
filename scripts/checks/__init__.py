"""The checks that scripts/check lists and runs."""
