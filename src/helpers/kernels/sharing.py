"""How the spatial kernels share their work among threads: as the decompositions do, with Python's, for one call."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numba
from threadpoolctl import ThreadpoolController

from .batches import check_count

T = TypeVar("T")
_pools = cache(ThreadpoolController)


@contextmanager
def serial_algebra() -> Iterator[None]:
    """Keep BLAS to one thread. On small matrices its own threads spend longer waiting than working."""
    with _pools().limit(limits=1, user_api="blas"):
        yield


def share(work: Callable[[T], None], blocks: Sequence[T], threads: int | None) -> None:
    """Call `work` on every block."""
    threads = numba.config.NUMBA_NUM_THREADS if threads is None else threads  # type: ignore[attr-defined]
    check_count("threads", threads)
    if min(threads, len(blocks)) <= 1:
        for block in blocks:
            work(block)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, blocks))
