"""Time whole processes, and watch their memory."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

ERC = (sys.executable, "-m", "erc_pipeline")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak, over the process and its workers


def measured(*command: object, memory: bool = False) -> Cost:
    began, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while memory and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{command} failed")
    return Cost(time.perf_counter() - began, peak / 1e9)


def best_of(runs: int, *command: object) -> float:
    return min(measured(*command).seconds for _ in range(runs))


def uncached(*arguments: object, before: tuple[object, ...] = (), memory: bool = False) -> Cost:
    """One run of erc-pipeline on an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        return measured(*before, *ERC, *arguments, "--cache", cache, "--quiet", memory=memory)


def bare_decode(file: object) -> float:
    return measured("ffmpeg", "-v", "error", "-nostdin", "-i", file, "-f", "null", "-").seconds


def compare(work: str, ours: float, beside: str, theirs: float) -> None:
    print(f"| {work} | {ours:.2f} s | {beside} | {theirs:.2f} s | {ours / theirs:.2f} |", flush=True)
