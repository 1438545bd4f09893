"""Doing pieces of work in this process, on local processes or on a Dask cluster.

The work is sent to each worker once. Numerical libraries get one thread everywhere, so that
results do not depend on where they were computed.
"""

import gc
import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any, Generic, Self, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from poolstream.agents.errors import InputError, PoolstreamError, require_count
from poolstream.agents.rules.extras import require

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_CONNECT_SECONDS = 5
_JOIN_SECONDS = 30
_LOOK_SECONDS = 2
_installed: list[Callable[[Any], Any]] = []


class Workers(Generic[_Key, _Result]):
    """Calls `work(key)` for many keys, inside a `with` block.

    It uses `jobs` local processes (all cores by default), or the cluster at an address. `width` is
    the number of calls that can run at once.
    """

    def __init__(
        self, work: Callable[[_Key], _Result], jobs: int | None = None, cluster: str | None = None
    ):
        import loky

        if jobs is not None:
            require_count("jobs", jobs)
        self.width: int = jobs or loky.cpu_count()
        self._work = work
        self._cluster = cluster
        self._submit: Callable[[_Key], Future[_Result]] | None = None
        self._stack = ExitStack()
        self._deaths: tuple[type[Exception], ...] = (BrokenExecutor,)
        self._client: Any = None
        self._is_deserted = False

    def __enter__(self) -> Self:
        self._stack.enter_context(threadpool_limits(1))
        gc.freeze()  # The collector would scan the libraries' objects again and again.
        self._stack.callback(gc.unfreeze)
        if self._cluster is not None:
            try:
                self._submit = self._connect(self._cluster)
            except BaseException:
                self._stack.close()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def each(self, keys: Iterable[_Key]) -> Iterator[tuple[_Key, _Result]]:
        """Yield keys and results as they finish. A failure is raised after those already done."""
        waiting = iter(keys)
        if self._cluster is None and self.width == 1:
            for key in waiting:
                yield key, self._work(key)
            return
        running: dict[Future[_Result], _Key] = {}
        try:
            while True:
                for key in islice(waiting, 3 * self.width - len(running)):
                    if self._submit is None:
                        self._submit = self._start()
                    running[self._submit(key)] = key
                if not running:
                    return
                done, _ = wait(running, timeout=_LOOK_SECONDS, return_when=FIRST_COMPLETED)
                self._watch_cluster(progressed=bool(done))
                for future in sorted(done, key=lambda future: future.exception() is not None):
                    yield running.pop(future), future.result()
        except self._deaths as error:
            raise PoolstreamError("a worker process died, perhaps for lack of memory") from error

    def _watch_cluster(self, *, progressed: bool) -> None:
        """Tell the user, once, when the cluster has lost all its workers."""
        deserted = not progressed and self._client is not None and not self._client.nthreads()
        if deserted and not self._is_deserted:
            message = (
                f"The Dask cluster at {self._cluster} has no workers. Waiting for one to join."
            )
            print(message, file=sys.stderr, flush=True)
        self._is_deserted = deserted

    def _start(self) -> Callable[[_Key], Future[_Result]]:
        """Start the local processes, and return the function that gives them a key."""
        import loky

        # Python would look for modules in the current folder first, which may be a stranger's.
        if "PYTHONSAFEPATH" not in os.environ:
            os.environ["PYTHONSAFEPATH"] = "1"
            self._stack.callback(os.environ.pop, "PYTHONSAFEPATH", None)
        executor = loky.ProcessPoolExecutor(
            self.width,
            timeout=60,
            initializer=_install,
            initargs=(self._packed(), os.getpid()),
            env=_ONE_THREAD,
        )
        self._stack.callback(executor.shutdown, kill_workers=True)
        return partial(executor.submit, _perform)

    def _connect(self, address: str) -> Callable[[_Key], Future[_Result]]:
        """Send the work to the cluster, and return the function that gives it a key."""
        distributed = require("distributed", "dask")
        from poolstream.sim.study.cluster import Delivery, perform

        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._stack.enter_context(client)
            client.wait_for_workers(1, timeout=_JOIN_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask cluster with workers answers at {address}: {error}"
            ) from None
        self._client = client
        self._deaths = (distributed.KilledWorker, CancelledError)
        name = f"poolstream-{uuid.uuid4().hex}"
        client.register_plugin(Delivery(self._packed()), name=name)
        self._stack.callback(client.unregister_worker_plugin, name)
        self.width = sum(client.nthreads().values())
        executor = client.get_executor(pure=False)
        self._stack.callback(executor.shutdown, wait=False)
        return partial(executor.submit, perform, name)

    def _packed(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self._work))
        except (TypeError, cloudpickle.pickle.PicklingError) as error:
            raise InputError(
                f"the study cannot be sent to workers ({error}); use one job"
            ) from None


def _install(packed: bytes, parent: int) -> None:
    """Set up a new worker process."""
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    os.dup2(2, 1)  # What users' code prints must not mix with a command's output.
    _installed.append(cloudpickle.loads(packed))
    gc.freeze()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot shut its workers down. They are then given another parent."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _perform(key: Any) -> Any:
    return _installed[-1](key)
