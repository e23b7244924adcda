"""The commands that show and shrink the cache."""

import json
import re
from typing import Annotated

from typer import Option, Typer

from erc_pipeline.cli.options import CacheFolder, TableOrJson, examples
from erc_pipeline.core.errors import ErcError

cache_app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Show or shrink the cache.")


@cache_app.command()
def info(cache: CacheFolder = None, form: TableOrJson = None) -> None:
    """Show where the cache is, and how much each stage holds."""
    from erc_pipeline.dag.cache import Cache
    from erc_pipeline.outputs.terminal import columns, size_text
    from erc_pipeline.outputs.writing import chosen_format, emit

    store = Cache(cache)
    stages = store.usage()
    total = sum(stage["bytes"] for stage in stages.values())
    if chosen_format(None, form, ["table", "json"]) == "json":
        emit(json.dumps({"folder": str(store.folder), "bytes": total, "stages": stages}, indent=1) + "\n")
    else:
        rows = [(name, stage["entries"], size_text(stage["bytes"])) for name, stage in stages.items()]
        emit([f"{store.folder}: {size_text(total)}", *columns(("Stage", "Entries", "Size"), rows)])


def quantity(text: str | None, units: dict[str, float], example: str) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]*?)b?", text.lower())
    if not match or match[2] not in units:
        raise ErcError(f"{text!r} cannot be read. Write it like {example}.")
    return float(match[1]) * units[match[2]]


@cache_app.command(
    epilog=examples("cache prune --older-than 30d", "cache prune --max-size 5GB", "cache prune --stage visual")
)
def prune(
    older_than: Annotated[str | None, Option(help="Remove entries older than this, such as 30d or 12h.")] = None,
    max_size: Annotated[str | None, Option(help="Remove the oldest until this much is left, such as 5GB.")] = None,
    stage: Annotated[str | None, Option(help="Only this stage's entries; by itself, all of them.")] = None,
    everything: Annotated[bool, Option("--all", help="Remove every entry.")] = False,
    cache: CacheFolder = None,
) -> None:
    """Remove entries by age, size or stage. They are made again when they are needed."""
    from erc_pipeline.dag.cache import Cache
    from erc_pipeline.outputs.terminal import size_text

    if not (older_than or max_size or stage or everything):
        raise ErcError("Say what to remove: --older-than, --max-size, --stage or --all.")
    days = quantity(older_than, {"": 1, "d": 1, "h": 1 / 24, "w": 7}, "30d")
    size = quantity(max_size, {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}, "5GB")
    entries, freed = Cache(cache).prune(days, size, stage)
    print(f"Removed {entries:,} entries ({size_text(freed)}).")
