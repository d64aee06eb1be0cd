"""Writing files that are whole or absent, and never over someone else's."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from helpers.data.project import CARRY_ON, Stopped, StudyError


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` only if the block succeeds, and only once it is all on the disk."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("r+b") as written:  # or after a power cut, the name could be there without the content
            os.fsync(written)
        temporary.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise Stopped(f"there is no room for {path} ({os.strerror(error.errno)}): make some. {CARRY_ON}") from None
    finally:
        with suppress(FileNotFoundError, NotADirectoryError):
            temporary.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomically(path) as temporary:
        temporary.write_bytes(content)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    write_bytes(path, text.encode(encoding))


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Save a table, without its index, for both Excel and `pandas.read_csv`.

    A byte order mark makes Excel show Chinese, and text that it would run as a formula gets a leading apostrophe.
    """

    def inert(value: object) -> object:
        formula = isinstance(value, str) and re.match(r"[\t\r]|\s*([=@＝＠]|[+\-＋－](?![\d.,% ]*$))", value)
        return f"'{value}" if formula else value

    safe = frame.astype(object).map(inert).set_axis([inert(name) for name in frame], axis=1)
    write_text(path, safe.to_csv(index=False), "utf-8-sig")


def not_ours(path: Path) -> StudyError:
    return StudyError(f"{path.parent} holds {path.name}, which airstudy didn't write: move it, or choose another --out")


def check_ours(path: Path, mark: bytes) -> None:
    """Refuse to replace a file, unless it holds the `mark` of one that airstudy wrote."""
    if path.exists() and not (mark and path.is_file() and mark in path.read_bytes()):
        raise not_ours(path)
