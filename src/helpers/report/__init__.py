"""Plot style, shared figures, and the HTML."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`start` loads on first use, so that `airstudy inspect` doesn't wait for the plotting libraries."""
    if name != "start":
        raise AttributeError(name)
    from helpers.report.notebook import start

    return start
