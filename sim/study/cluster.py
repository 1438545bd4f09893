"""What runs on a Dask worker. Only `Workers` imports this, once Dask is known to be installed."""

import threading
from typing import Any

import cloudpickle
from distributed import WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

_turn = threading.Lock()


class Delivery(WorkerPlugin):  # type: ignore[misc]
    """Holds the work. The scheduler gives it to every worker, those that join later included."""

    def __init__(self, packed: bytes):
        self.packed = packed
        self.work: Any = None


def perform(name: str, key: Any) -> Any:
    """Do the work that was delivered under a name, for one key."""
    delivery = get_worker().plugins[name]
    # Thread limits and warning filters belong to the process, and runs hold the GIL in any case.
    with _turn:
        if delivery.work is None:
            delivery.work = cloudpickle.loads(delivery.packed)
        with threadpool_limits(1):
            return delivery.work(key)
