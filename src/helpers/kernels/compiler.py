"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, and release the GIL while running.

    numba notices edits only to a function's own file, not to the files of what it calls. It names the cache
    after the function, so a digest of the whole folder in that name keeps stale code from being loaded.
    """
    function.__qualname__ += f"_{_DIGEST}"
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
