"""What a peer offers that paac does not, and what the manual admits of that."""

import re

from helpers import ROOT


def public(thing):
    return {name for name in getattr(thing, "__all__", dir(thing)) if not name.startswith("_")}


def listed_as_missing(where):
    """The names in that row of the manual's table."""
    rows = (ROOT / "docs/python.md").read_text().partition("### Missing names")[2].splitlines()
    cells = [row.split("|")[2] for row in rows if row.startswith(f"| {where} |")]
    return set(re.findall(r"`(\w+)`", "".join(cells)))


def assert_lacks_only_what_is_listed(ours, theirs, where):
    assert public(theirs) - public(ours) == listed_as_missing(where), where
