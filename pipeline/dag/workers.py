"""Run batches in local worker processes, which are replaced when they crash or hang."""

import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import LifoQueue
from typing import Any, Protocol

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.dag.stage import Stage

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
Output = tuple[Sequence[Any], float]  # what was prepared or computed, and the seconds that it took


@dataclass(frozen=True)
class Batch:
    stage: Stage[Any, Any, Any]
    payloads: Sequence[object]
    file: Path | None  # the one that fails if the decoder does
    folder: Path  # the caller's working folder, which may have changed since the worker started
    patience: float


class Workers(Protocol):
    count: int
    computes: bool  # the workers run the networks too, and return entries

    def submit(self, batch: Batch) -> Future[Output]: ...

    def close(self) -> None: ...


@contextmanager
def stage_errors(batch: Batch) -> Iterator[None]:
    """Decoders raise FileError for a bad file. Any other error is a fault in code, and stops the run."""
    try:
        yield
    except ErcError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise ErcError(
            f"The {batch.stage} failed{f' on {batch.file}' if batch.file else ''}. The fault is in its code, "
            f"not in the input: {type(error).__name__}: {error} ({place.filename}, line {place.lineno})."
        ) from error


def prepare(batch: Batch) -> Output:
    began = time.perf_counter()
    with stage_errors(batch):
        if batch.file and not batch.file.is_absolute():
            os.chdir(batch.folder)
        return batch.stage.prepare(batch.payloads), time.perf_counter() - began


def hung(batch: Batch) -> FileError:
    return FileError(batch.file or "", f"decoding hung, and was given up after {batch.patience:.0f} s")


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

    def run(self, batch: Batch) -> Output:
        from loky import BrokenProcessPool

        process, deaths = self.idle.get(), 0
        try:
            while not self.closed:
                process = process or self.start()
                try:
                    output: Output = process.submit(prepare, batch).result(batch.patience)
                    return output
                except (BrokenProcessPool, TimeoutError) as error:
                    process.shutdown(kill_workers=True)
                    process, deaths = None, deaths + 1
                    if isinstance(error, TimeoutError):
                        raise hung(batch) from None
                    if deaths > 1:  # the first may have been killed from outside
                        raise FileError(batch.file or "", "it crashes the decoder; export it again") from None
            raise CancelledError
        finally:
            self.idle.put(process)

    def submit(self, batch: Batch) -> Future[Output]:
        return self.threads.submit(self.run, batch)

    def close(self) -> None:
        self.closed = True
        self.threads.shutdown(wait=False, cancel_futures=True)
        for process in self.started:
            process.shutdown(wait=False, kill_workers=True)
