"""Progress bars, which stay quiet for short work and print seldom into a log."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a bar once they have taken two seconds."""
    return tqdm(items, what, total, leave=False, delay=2, mininterval=0.2 if sys.stderr.isatty() else 5, ncols=100)
