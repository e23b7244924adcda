"""Progress bars and messages, on standard error."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

log = logging.getLogger("erc_pipeline")
SECONDS_BETWEEN_LINES = 5.0
CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return text.translate(CONTROL_CHARACTERS)


class Display(logging.Handler):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet
        self.bars: Progress | None = None
        self.tasks: dict[str, TaskID] = {}
        self.last_lines: dict[str, float] = {}

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console  # a cached run has nothing to show

        return Console(stderr=True, markup=False, highlight=False, emoji=False)

    def emit(self, record: logging.LogRecord) -> None:
        if not self.quiet or record.levelno >= logging.WARNING:
            self.console.print(printable(record.getMessage()), soft_wrap=True)

    def progress(self, name: str, done: int, total: int) -> None:
        if self.quiet:
            return
        if not self.console.is_interactive:  # in a pipe or a log, bars would show only at the end
            if done == total or time.monotonic() - self.last_lines.get(name, -math.inf) > SECONDS_BETWEEN_LINES:
                self.last_lines[name] = time.monotonic()
                self.console.print(f"{name}: {done}/{total}")
            return
        if self.bars is None:
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

            columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(True, True))
            self.bars = Progress(*columns, console=self.console, redirect_stdout=False, refresh_per_second=2)
            self.bars.start()
        if name not in self.tasks:
            self.tasks[name] = self.bars.add_task(name)
        self.bars.update(self.tasks[name], completed=done, total=total)

    @contextmanager
    def shown(self) -> Iterator[None]:
        level, propagate = log.level, log.propagate
        log.addHandler(self)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            yield
        finally:
            log.removeHandler(self)
            log.setLevel(level)
            log.propagate = propagate
            if self.bars:
                self.bars.stop()
            self.bars, self.tasks, self.last_lines = None, {}, {}
