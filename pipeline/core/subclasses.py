"""Users' own classes. A checkpoint names one and never imports it, so loading a model runs no code."""

from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TypeVar

from erc_pipeline.core.hashing import digest

Base = TypeVar("Base")
NAMED: dict[str, type] = {}


def is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "erc_pipeline"


def subclasses(base: type[Base]) -> Iterator[type[Base]]:
    for child in base.__subclasses__():
        yield child
        yield from subclasses(child)


def name_of(kind: type) -> str:
    """The name that leads back to this very class, and not to an earlier or later one that shares it."""
    NAMED[kind.__name__] = kind
    return kind.__name__


def defined_subclass(base: type[Base], name: str) -> type[Base] | None:
    """Among those that the running program has defined: the one that it last passed to us, or else the newest."""
    found = [kind for kind in subclasses(base) if kind.__name__ == name and not is_ours(kind)]
    return next((kind for kind in found if kind is NAMED.get(name)), found[-1] if found else None)


def code_digest(kind: type) -> str:
    """Changes with an edit to the class's own methods or constants. A notebook's classes have no source file."""

    def parts(value: object) -> object:
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, [parts(constant) for constant in value.co_consts]]
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    methods = {name: x.__func__ if isinstance(x, staticmethod | classmethod) else x for name, x in vars(kind).items()}
    code = {name: parts(x.__code__) for name, x in methods.items() if isinstance(x, FunctionType)}
    constants = {name: x for name, x in vars(kind).items() if isinstance(x, int | float | str) and name[0] != "_"}
    return digest(code, constants)
