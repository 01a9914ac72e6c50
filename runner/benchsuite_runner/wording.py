"""Phrases that messages and reports share. Standard library only."""

from collections.abc import Iterable


def listed(items: Iterable[str], word: str = "and") -> str:
    """Such as `a, b and c`. Empty items are left out."""
    *first, last = [item for item in items if item] or [""]
    return f"{', '.join(first)} {word} {last}" if first else last
