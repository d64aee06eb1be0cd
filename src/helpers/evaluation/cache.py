"""Files that are whole or absent, and a cache made of them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from helpers.data.files import atomically
from helpers.evaluation.fingerprint import fingerprint

T = TypeVar("T")


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with atomically(path) as temporary:
        temporary.write_bytes(text.encode(encoding))


class Cache:
    """Pickles in a folder, each under a fingerprint. Deleting the folder costs only time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).exists()

    def __getitem__(self, key: str) -> Any:
        return cloudpickle.loads((self.folder / key).read_bytes())

    def get(self, key: str) -> Any:
        return self[key] if key in self else None  # noqa: SIM401

    def __setitem__(self, key: str, value: Any) -> None:
        with atomically(self.folder / key) as temporary:
            temporary.write_bytes(cloudpickle.dumps(value))

    def remember(self, depends_on: Any, compute: Callable[[], T]) -> T:
        """`compute()`, unless it has already run for the same `depends_on`."""
        if (key := fingerprint(depends_on)) in self:
            return self[key]
        self[key] = value = compute()
        return value
