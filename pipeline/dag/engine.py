"""What outlives a call: the cache, the loaded networks and the workers."""

import os
import weakref

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.dag.cache import Cache
from erc_pipeline.dag.cluster import ClusterWorkers
from erc_pipeline.dag.workers import LocalWorkers, Workers


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Engine:
    def __init__(self, cache: Cache, jobs: int | None, device: str, scheduler: str | None, patience: float) -> None:
        if jobs is not None and jobs < 1:
            raise ErcError("--jobs must be 1 or more.")
        self.cache, self.scheduler, self.patience = cache, scheduler, patience
        self.runtime = Runtime(device, jobs or usable_cores(), [cache.folder])
        self.started: Workers | None = None

    def workers(self) -> Workers:
        if self.started is None:
            if self.scheduler:
                self.started = ClusterWorkers(self.scheduler, self.runtime.requested_device, self.cache.folder)
            else:
                self.started = LocalWorkers(self.runtime.cores)
            weakref.finalize(self, self.started.close)
        return self.started

    def close(self) -> None:
        if self.started:
            self.started.close()
        self.started = None
