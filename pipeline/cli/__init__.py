"""The command line: a thin layer over `Pipeline`. Imports wait until a command runs, so that `--help` is quick."""

import gc
import os
import sys

from erc_pipeline.cli.cache import cache_app
from erc_pipeline.cli.commands import NOTHING_DONE, app, say
from erc_pipeline.core.errors import ErcError

app.add_typer(cache_app, name="cache")


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    # Importing torch and transformers makes a million objects, which the collector would walk again and again.
    gc.set_threshold(1_000_000, 30, 100)
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # idle torch threads would spin on the decoders' cores
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    try:
        app(prog_name="erc-pipeline")
    except ErcError as error:
        say(f"Error: {error}")
        sys.exit(NOTHING_DONE)
    except OSError as error:
        say(f"Error: {error.filename or 'the output'}: {error.strerror}")
        sys.exit(NOTHING_DONE)
    finally:
        gc.freeze()  # and once more on the way out
