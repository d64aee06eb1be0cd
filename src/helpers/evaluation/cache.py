"""A cache on disk, which an interruption can't damage."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from helpers.data.project import CARRY_ON, StudyError
from helpers.data.writing import atomically, write_bytes
from helpers.evaluation.fingerprint import fingerprint

T = TypeVar("T")


class Cache:
    """Pickles in a folder, each under a fingerprint. Deleting the folder costs only time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        """A file that was cut short, by a failing disk or an interrupted copy, counts as absent."""
        if not (path := self.folder / key).exists() or not path.stat().st_size:
            return False
        with path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() == pickle.STOP

    def read(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def write(self, key: str, pickled: bytes) -> None:
        write_bytes(self.folder / key, pickled)

    def __getitem__(self, key: str) -> Any:
        try:
            with (path := self.folder / key).open("rb") as file:
                return pickle.load(file)
        except (pickle.UnpicklingError, EOFError):
            path.unlink()
            raise StudyError(f"{path} was damaged, and is now removed. {CARRY_ON}") from None

    def get(self, key: str) -> Any:
        return self[key] if key in self else None  # noqa: SIM401

    def __setitem__(self, key: str, value: Any) -> None:
        with atomically(self.folder / key) as temporary, temporary.open("wb") as file:
            cloudpickle.dump(value, file)

    def remember(self, depends_on: Any, compute: Callable[[], T]) -> T:
        """`compute()`, unless it has already run for the same `depends_on`."""
        if (key := fingerprint(depends_on)) in self:
            return self[key]
        self[key] = value = compute()
        return value
