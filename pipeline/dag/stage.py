"""What a stage is."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.dag.cache import Entry

Inputs = TypeVar("Inputs")
Target = TypeVar("Target")
Result = TypeVar("Result")


@dataclass(slots=True, eq=False)
class Unit(Generic[Target]):
    """Something that is keyed and computed whole."""

    target: Target  # the record that the result belongs to
    content: object  # with the bytes of `files`, all that the result depends on
    payload: object  # what `prepare` is given
    files: tuple[Path, ...] = ()
    group: Hashable = None  # only units of one group share a batch
    cost: float = 1.0  # seconds of media, or the stage's own measure
    size: int = 1  # in utterances, for the counts
    entry: Entry | None = None  # filled in by the runner


class Stage(Generic[Inputs, Target, Result]):
    """A cached function from `Inputs` to `Result`. Stages travel to workers, so they hold settings and no records."""

    name: ClassVar[str]  # part of each key, and the stage's folder in the cache
    version: ClassVar[int] = 1  # raise when a change of code alters the results
    decodes: ClassVar[bool] = False  # `prepare` opens media, so it runs in a worker that can be replaced
    stays_local: ClassVar[bool] = False  # too light to send to a cluster
    batch_cost: ClassVar[float] = float("inf")

    def __str__(self) -> str:
        return f"{self.name} stage"

    def settings(self) -> object:
        return None

    def imports(self) -> Sequence[str]:
        """The slow modules that `compute` needs. The runner imports them while the workers decode."""
        return ()

    def units(self, inputs: Inputs, /) -> Iterable[Unit[Target]]:
        raise NotImplementedError

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        """The part of a batch that needs no network."""
        return payloads

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        return [Entry(info) for info in prepared]

    def may_be_wrong(self, entry: Entry) -> bool:
        """If release 0.1.0 stored it. Such an entry is computed once more, and the others under its key are spared."""
        return False

    def unreadable(self, reason: str) -> Entry | None:
        """What stands for the entry of a unit whose file has failed. With None, the result leaves the unit out."""
        return None

    def result(self, entries: Iterable[tuple[Target, Entry]]) -> Result:
        raise NotImplementedError
