"""Running fits side by side: in this process, in local processes, or on a Dask cluster.

The data goes to each worker once. A job is a function whose first argument is that data.
"""

import signal
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from lutsmith.errors import LutsmithError
from lutsmith.jit.threads import thread_count

_CONNECT_SECONDS = 15
_IDLE_SECONDS = 120  # after which a local worker exits, so that none outlives a killed command for long

_DATA: dict[str, Any] = {}  # in a worker, by the token of its pool


class Pool:
    """Takes jobs with a tag each, and gives back their results in the order in which they finish."""

    def __init__(self, size: int, start: Callable[..., Future[Any]]) -> None:
        self._size, self._start = size, start
        self._running: dict[Future[Any], Any] = {}

    def __len__(self) -> int:
        return len(self._running)

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._size

    def submit(self, tag: Any, job: Callable[..., Any], *arguments: Any) -> None:
        self._running[self._start(job, *arguments)] = tag

    def next_result(self) -> tuple[Any, Any]:
        # Waking now and then notices a cancelled job, which `wait` does not.
        while not (done := [future for future in self._running if future.done()]):
            wait(self._running, 1, FIRST_COMPLETED)
        return self._running.pop(done[0]), done[0].result()


@contextmanager
def open_pool(data: Any, jobs: int | None, cluster: str | None) -> Iterator[Pool]:
    """`jobs` local workers, one for each core by default, or every thread of the Dask scheduler at `cluster`."""
    if cluster is None and thread_count(jobs) == 1:
        yield Pool(1, lambda job, *arguments: _finished(job(data, *arguments)))
        return
    token = f"lutsmith-{uuid.uuid4().hex}"
    with _dask(token, data, cluster) if cluster else _processes(token, data, thread_count(jobs)) as (executor, size):
        yield Pool(size, lambda job, *arguments: executor.submit(_call, token, job, *arguments))


def _finished(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future


def _call(token: str, job: Callable[..., Any], *arguments: Any) -> Any:
    return job(_DATA[token], *arguments)


def _start_process(token: str, data: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and kills its workers
    _DATA[token] = data


@contextmanager
def _processes(token: str, data: Any, count: int) -> Iterator[tuple[Executor, int]]:
    import loky

    executor = loky.ProcessPoolExecutor(
        count,
        timeout=_IDLE_SECONDS,
        initializer=_start_process,
        initargs=(token, data),
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield executor, count
    except loky.BrokenProcessPool:
        raise LutsmithError("a worker died, perhaps for lack of memory; run again with fewer --jobs") from None
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _dask(token: str, data: Any, address: str) -> Iterator[tuple[Executor, int]]:
    import distributed

    class Holder(distributed.WorkerPlugin):
        """The scheduler keeps plugins, so the data outlives any worker and reaches those that join later."""

        def __init__(self, token: str, data: Any) -> None:
            self.token, self.data = token, data

        def setup(self, worker: Any) -> None:
            from lutsmith.study.workers import _DATA

            _DATA[self.token] = self.data

        def teardown(self, worker: Any) -> None:
            from lutsmith.study.workers import _DATA

            _DATA.pop(self.token, None)

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise LutsmithError(f"no Dask scheduler answers at {address}; start one with: dask scheduler") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise LutsmithError(f"the cluster has no workers; start one with: dask worker {address}") from None
        try:
            client.register_plugin(Holder(token, data), name=token)
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except ImportError as error:
            raise LutsmithError(f"a worker lacks {error.name}; install lutsmith[search] on every worker") from None
        except CancelledError, distributed.KilledWorker:
            raise LutsmithError("the cluster dropped a job; check its logs, then run again to resume") from None
        finally:
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(token)
