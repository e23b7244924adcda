"""Users' own classes. A checkpoint names one and never imports it, so loading a model runs no code."""

from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TypeVar

from erc_pipeline.core.hashing import digest

Base = TypeVar("Base")


def is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "erc_pipeline"


def subclasses(base: type[Base]) -> Iterator[type[Base]]:
    for child in base.__subclasses__():
        yield child
        yield from subclasses(child)


def defined_subclass(base: type[Base], name: str) -> type[Base] | None:
    """Among those that the running program has defined. In a notebook, the newest of that name."""
    found = [kind for kind in subclasses(base) if kind.__name__ == name and not is_ours(kind)]
    return found[-1] if found else None


def code_digest(kind: type) -> str:
    """Changes when one of the class's own methods is edited. A notebook's classes have no source file to read."""

    def parts(value: object) -> object:
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, [parts(constant) for constant in value.co_consts]]
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    methods = {name: x.__func__ if isinstance(x, staticmethod | classmethod) else x for name, x in vars(kind).items()}
    return digest({name: parts(x.__code__) for name, x in methods.items() if isinstance(x, FunctionType)})
