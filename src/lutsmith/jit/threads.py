"""Running kernels on several cores. Work is always divided so that results do not depend on the thread count."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from lutsmith.jit.compile import Array, inline, kernel
from lutsmith.jit.simd import address_of, aligned_zeros


@cache
def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """`None` and -1 mean every core, and -2 all but one."""
    jobs = n_jobs or -1
    return max(1, min(jobs, core_count()) if jobs > 0 else core_count() + 1 + jobs)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(core_count(), "lutsmith")


def for_each(work: Callable[[int], object], count: int, threads: int) -> None:
    """Call `work(index)` for every index below `count`, on this thread and up to `threads - 1` others."""
    indices = itertools.count()
    failed = False

    def drain() -> None:
        nonlocal failed
        try:
            while not failed and (index := next(indices)) < count:
                work(index)
        except BaseException:
            failed = True
            raise

    others = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, count) - 1)]
    try:
        drain()
    finally:
        for other in others:
            if not other.cancel():
                other.result()


# A spin barrier orders steps too short for Python to hand out. Every step has the same parts, and starts when all
# parts of the step before are done. A thread prefers its own part, whose data is in its cache, but takes any that is
# waiting, so a thread that the system has put to sleep does not hold up the rest.
_LINE = 16  # counters sit two cache lines apart


def new_barrier(parts: int) -> Array:
    """Each part's counter is twice the steps it has finished, plus one while a thread works on it."""
    return aligned_zeros((parts, _LINE), np.int64)


@intrinsic
def _read(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address_of(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, index), emit


@intrinsic
def _advance(typing: Any, array: Any, index: Any, expected: Any) -> Any:
    """Add one to a counter if it still holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, old = address_of(context, builder, signature, arguments), arguments[2]
        return builder.extract_value(builder.cmpxchg(pointer, old, builder.add(old, old.type(1)), "seq_cst"), 1)

    return types.boolean(array, index, types.int64), emit


_yield_core = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.intc())


@inline
def claim(barrier: Array, thread: int, steps: int) -> tuple[int, int]:
    """Wait for a part to work on. Returns its step and part, or `steps` when all are done."""
    parts = len(barrier)
    waited = 0
    while True:
        step = steps
        for part in range(parts):
            step = min(step, _read(barrier, part * _LINE) // 2)
        if step == steps:
            return steps, 0
        for offset in range(parts):
            part = (thread + offset) % parts
            if _read(barrier, part * _LINE) == 2 * step and _advance(barrier, part * _LINE, 2 * step):
                return step, part
        waited += 1
        if waited > 20_000:
            _yield_core()


@inline
def finish(barrier: Array, step: int, part: int) -> None:
    _advance(barrier, part * _LINE, 2 * step + 1)


@kernel
def _wait_past(counters: Array, at: int, value: int) -> None:
    waited = 0
    while _read(counters, at) <= value:
        waited += 1
        if waited > 20_000:
            _yield_core()


ForEach = Callable[[Callable[[int], object], int], None]


@contextmanager
def awake(threads: int) -> Iterator[ForEach]:
    """A `for_each` for many short rounds. Its threads spin between them, since one that has slept a moment is often
    woken on its caller's core."""
    rounds, failures = np.zeros(1, np.int64), list[BaseException]()
    latest: tuple[Callable[[int], object], Iterator[int], Array] | None = None

    def drain(work: Callable[[int], object], indices: Iterator[int], done: Array) -> None:
        for index in indices:
            try:
                work(index)
            except BaseException as failure:
                failures.append(failure)
            done[index] = 1

    def serve() -> None:
        seen = 0
        while True:
            _wait_past(rounds, 0, seen)
            seen = int(rounds[0])
            if (job := latest) is None:
                return
            drain(*job)

    def run(work: Callable[[int], object], count: int) -> None:
        nonlocal latest
        latest = job = work, iter(range(count)), np.zeros(count, np.int64)
        rounds[0] += 1
        drain(*job)
        for index in range(count):
            _wait_past(job[2], index, 0)
        if failures:
            raise failures[0]

    others = [_pool(os.getpid()).submit(serve) for _ in range(threads - 1)]
    try:
        yield run
    finally:
        latest = None
        rounds[0] += 1
        for other in others:
            if not other.cancel():
                other.result()
