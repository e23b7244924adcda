"""Where batches run: local worker processes that can be replaced, or a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from queue import LifoQueue
from typing import Any, Protocol

from erc_pipeline.errors import ErcError, FileError
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.stages.base import Stage

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers(Protocol):
    count: int
    computes: bool  # the workers run the networks too, and return entries

    def submit(self, stage: Stage, payloads: Sequence[Any], file: Path | None, patience: float) -> Future[Any]: ...

    def close(self) -> None: ...


def prepare(stage: Stage, payloads: Sequence[Any], file: Path | None, folder: Path) -> tuple[Sequence[Any], float]:
    """The prepared batch, and the seconds that it took."""
    began = time.perf_counter()
    try:
        if file and not file.is_absolute():
            os.chdir(folder)  # the caller's working folder, which may have changed since this worker started
        return stage.prepare(payloads), time.perf_counter() - began
    except ErcError:
        raise
    except Exception as error:  # whatever a decoder makes of one bad file, the others go on
        if file is None:
            raise
        raise FileError(file, f"could not be decoded ({type(error).__name__}: {error})") from error


def hung(file: Path | None, patience: float) -> FileError:
    return FileError(file or "", f"decoding hung, and was given up after {patience:.0f} s")


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


class LocalWorkers:
    """One process to an executor, so that a crash or a hang costs only the file that caused it."""

    computes = False

    def __init__(self, count: int) -> None:
        self.count = count
        self.threads = ThreadPoolExecutor(count)
        self.started: list[Any] = []
        self.closed = False
        self.idle: LifoQueue[Any] = LifoQueue()
        for _ in range(count):
            self.idle.put(None)

    def start(self) -> Any:
        from loky import ProcessPoolExecutor

        # Decoders hold on to memory over a long file. loky then replaces the worker, and nothing is lost.
        warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
        process = ProcessPoolExecutor(1, initializer=follow_parent, initargs=(os.getpid(),), env=ONE_THREAD)
        self.started.append(process)
        return process

    def run(self, stage: Stage, payloads: Sequence[Any], file: Path | None, patience: float) -> Any:
        from loky import BrokenProcessPool

        process, deaths = self.idle.get(), 0
        try:
            while not self.closed:
                process = process or self.start()
                try:
                    return process.submit(prepare, stage, payloads, file, Path.cwd()).result(patience)
                except (BrokenProcessPool, TimeoutError) as error:
                    process.shutdown(kill_workers=True)
                    process, deaths = None, deaths + 1
                    if isinstance(error, TimeoutError):
                        raise hung(file, patience) from None
                    if deaths > 1:  # the first may have been killed from outside
                        raise FileError(file or "", "it crashes the decoder; export it again") from None
        finally:
            self.idle.put(process)

    def submit(self, stage: Stage, payloads: Sequence[Any], file: Path | None, patience: float) -> Future[Any]:
        return self.threads.submit(self.run, stage, payloads, file, patience)

    def close(self) -> None:
        self.closed = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for process in self.started:
            process.shutdown(wait=False, kill_workers=True)


@cache
def worker_runtime(device: str) -> tuple[Runtime, threading.Lock]:
    """One for each Dask worker, so that each network is loaded there once."""
    from distributed import get_worker

    return Runtime(device, get_worker().state.nthreads), threading.Lock()


def prepare_and_compute(
    stage: Stage, payloads: Sequence[Any], file: Path | None, folder: Path, device: str, patience: float
) -> Any:
    # A Dask worker may not start processes, so a decoder that hangs is left behind in its thread.
    decoder = ThreadPoolExecutor(1)
    try:
        prepared, seconds = decoder.submit(prepare, stage, payloads, file, folder).result(patience)
    except TimeoutError:
        raise hung(file, patience) from None
    finally:
        decoder.shutdown(wait=False)
    runtime, lock = worker_runtime(device)
    with lock:
        began = time.perf_counter()
        return stage.compute(prepared, runtime), seconds + time.perf_counter() - began


class ClusterWorkers:
    computes = True

    def __init__(self, address: str, device: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise ErcError("--scheduler needs Dask. Install the cluster extra: pip install '.[cluster]'") from error
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ErcError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
        self.executor, self.device = self.client.get_executor(pure=False), device
        self.count = max(2, sum(self.client.nthreads().values()))
        self.suspects = ThreadPoolExecutor(1)

    def submit(self, stage: Stage, payloads: Sequence[Any], file: Path | None, patience: float) -> Future[Any]:
        from distributed import KilledWorker

        outcome: Future[Any] = Future()
        start = partial(self.executor.submit, prepare_and_compute, stage, payloads, file, Path.cwd(), self.device)

        def settle(task: Future[Any]) -> None:
            error = ErcError("The Dask scheduler dropped the work.") if task.cancelled() else task.exception()
            if isinstance(error, KilledWorker):
                error = FileError(file, "it crashes the workers; export it again") if file else ErcError(str(error))
            if error:
                outcome.set_exception(error)
            else:
                outcome.set_result(task.result())

        def settle_or_retry(task: Future[Any]) -> None:
            """Dask blames every batch that a dying worker held, so those are tried again, one at a time."""
            if not task.cancelled() and isinstance(task.exception(), KilledWorker):
                self.suspects.submit(lambda: settle(*wait([start(patience)]).done))
            else:
                settle(task)

        start(patience).add_done_callback(settle_or_retry)
        return outcome

    def close(self) -> None:
        self.suspects.shutdown(wait=False, cancel_futures=True)
        self.client.close()
