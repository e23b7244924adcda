"""Run batches on a Dask cluster."""

import threading
import time
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.dag.workers import Batch, Output, hung, prepare, stage_errors

COMPUTING = threading.Lock()  # a network uses all of its worker's cores
MOST_IN_FLIGHT = 1024


@cache
def worker_runtime(device: str, cache_folder: Path) -> Runtime:
    """One for each Dask worker, so that each network is loaded there once."""
    from distributed import get_worker

    return Runtime(device, get_worker().state.nthreads, [cache_folder])


def prepare_and_compute(batch: Batch, device: str, cache_folder: Path) -> Output:
    # A Dask worker may not start processes, so a decoder that hangs is left behind in its thread.
    decoder = ThreadPoolExecutor(1)
    try:
        prepared, seconds = decoder.submit(prepare, batch).result(batch.patience)
    except TimeoutError:
        raise hung(batch) from None
    finally:
        decoder.shutdown(wait=False)
    with COMPUTING, stage_errors(batch):
        began, runtime = time.perf_counter(), worker_runtime(device, cache_folder)
        return batch.stage.compute(prepared, runtime), seconds + time.perf_counter() - began


class ClusterWorkers:
    computes = True

    def __init__(self, address: str, device: str, cache_folder: Path) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ErcError("--scheduler needs Dask. Install the cluster extra: pip install '.[cluster]'") from error
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ErcError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
        self.count = max(2, sum(self.client.nthreads().values()))
        self.options, self.threads = (device, cache_folder), ThreadPoolExecutor(MOST_IN_FLIGHT)
        self.retrying = threading.Lock()

    def attempt(self, batch: Batch) -> Output:
        try:
            output: Output = self.client.submit(prepare_and_compute, batch, *self.options, pure=False).result()
        except CancelledError:
            raise ErcError("The Dask scheduler dropped the work.") from None
        return output

    def run(self, batch: Batch) -> Output:
        from distributed import KilledWorker

        # Dask blames every batch that a dying worker held, so those are tried again, one at a time.
        with suppress(KilledWorker):
            return self.attempt(batch)
        try:
            with self.retrying:
                return self.attempt(batch)
        except KilledWorker as error:
            reason = "it crashes the workers; export it again"
            raise FileError(batch.file, reason) if batch.file else ErcError(str(error)) from None

    def submit(self, batch: Batch) -> Future[Output]:
        return self.threads.submit(self.run, batch)

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        self.client.close()
