"""One function for each command."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from erc_pipeline.cli.options import (
    SHARED,
    Epochs,
    Force,
    Inputs,
    Output,
    TableOrJson,
    examples,
    formats,
    with_pipeline,
)
from erc_pipeline.core import __version__
from erc_pipeline.core.errors import ErcError
from erc_pipeline.outputs.guard import Guard

if TYPE_CHECKING:
    from erc_pipeline.api import Pipeline
    from erc_pipeline.core.results import Result

NOTHING_DONE, SOME_FAILED = 2, 3
SHOWN_NOTES = 20

app = Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def say(message: str) -> None:
    from erc_pipeline.outputs.progress import printable

    print(printable(message), file=sys.stderr)


def finish(result: "Result") -> None:
    for note in result.notes[:SHOWN_NOTES]:
        say(note)
    if len(result.notes) > SHOWN_NOTES:
        say(f"... and {len(result.notes) - SHOWN_NOTES:,} more notes, which --format json lists.")
    for failure in result.failures:
        say(f"Failed: {failure.file}: {failure.reason}")
    if result.failures:
        raise Exit(SOME_FAILED)


def report(
    call: Callable[[], Any], lines: str, form: str | None, output: Path | None = None, guard: Guard | None = None
) -> Any:
    """Check the format and the output, make the call, and show its result."""
    from erc_pipeline.outputs import terminal
    from erc_pipeline.outputs.writing import chosen_format, emit, json_text

    form = chosen_format(output, form, ["table", "json", *(["html"] if lines == "evaluation" else [])])
    if output and guard:
        guard.check(output)
    result = call()
    if form == "html":
        from erc_pipeline.outputs.pages import evaluation_page

        emit(evaluation_page(result), output, guard)
    else:
        emit(json_text(result) if form == "json" else getattr(terminal, f"{lines}_lines")(result), output, guard)
    return result


@app.callback(
    invoke_without_command=True,
    epilog=examples("label dialogue.mp4", "label talk.mp4 -o talk.html", "train labels.csv --init default -o my-model"),
)
def overview(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    """Label the emotion of each utterance in a conversation, from its words, voices and faces."""
    if version:
        print(f"erc-pipeline {__version__}")
        raise Exit


@app.command(
    epilog=examples(
        "label dialogue.mp4",
        "label talk.mp4 -o talk.html",
        "label call.wav --speakers 2 -o call.csv",
        "label interviews/ --format eaf -o annotated/",
    )
)
@with_pipeline()
def label(
    pipeline: "Pipeline",
    inputs: Inputs,
    form: Annotated[str | None, formats(*"table json csv srt vtt eaf textgrid html png svg pdf".split())] = None,
    output: Output = None,
    summary: Annotated[Path | None, Option(help="Also write a CSV with a row for each dialogue and speaker.")] = None,
    every: Annotated[float | None, Option(metavar="SECONDS", help="Cut the summary into time bins this long.")] = None,
    labels: Annotated[str | None, Option(help="a,b,c: your own labels, to offer on the page.")] = None,
    blind: Annotated[bool, Option("--blind", help="Keep all labels off the page or the tiers.")] = False,
    playable: Annotated[bool, Option("--playable", help="Write a copy that browsers play, beside the page.")] = False,
    force: Force = False,
) -> None:
    """Give each utterance an emotion."""
    from erc_pipeline.outputs.writing import Destination

    if summary and output and summary.resolve() == output.resolve():
        raise ErcError("--summary and -o name the same file. Give each its own.")
    destinations = [Destination.of(output, form, labels, force, blind=blind, playable=playable)]
    if summary or every is not None:
        destinations.append(Destination.of(summary, "summary", force=force, every=every))
    finish(pipeline.label(inputs, to=destinations))


@app.command(epilog=examples("extract MELD.Raw --preset paper-meld", "extract clips/ --preset light --shard 3/8"))
@with_pipeline()
def extract(pipeline: "Pipeline", inputs: Inputs, form: TableOrJson = None) -> None:
    """Fill the cache with text, audio and visual vectors."""
    from erc_pipeline.outputs.terminal import size_text

    result = report(lambda: pipeline.extract(inputs), "extract", form)
    if not pipeline.quiet:
        size = size_text(sum(stage["bytes"] for stage in pipeline.cache.usage().values()))
        given = {
            "--preset": pipeline.options.preset,
            "--model": pipeline.options.model,
            "--cache": pipeline.cache.named,
        }
        same = shlex.join([*map(str, inputs), *(str(x) for pair in given.items() if pair[1] for x in pair)])
        say(f"The cache is at {result.cache} and holds {size}. Next:")
        say(f"  erc-pipeline export {same} -o features.npz")
        say(f"  erc-pipeline label {same}" if pipeline.options.model else f"  erc-pipeline train {same} -o my-model")
    finish(result)


@app.command(
    epilog=examples(
        "export MELD.Raw --preset paper-meld -o meld.npz",
        "export IEMOCAP_full_release --preset paper-iemocap --layout cogmen -o iemocap.pkl",
    )
)
@with_pipeline()
def export(
    pipeline: "Pipeline",
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    form: Annotated[str | None, formats("npz", "parquet", "pickle")] = None,
    layout: Annotated[str | None, Option(help="dialoguernn, cogmen, corect, mmgcn, dialoguernn-meld or sdt.")] = None,
    force: Force = False,
) -> None:
    """Write the vectors for other ERC code."""
    result = pipeline.export(inputs, output=output, format=form, layout=layout and layout.lower(), force=force)
    if not pipeline.quiet:
        sizes = ", ".join(f"{name} {size}" for name, size in result.sizes.items())
        say(f"Wrote {result.utterances:,} utterances to {output}: {sizes}.")
    finish(result)


@app.command(
    epilog=examples(
        "train corrected.csv --init default -o my-model", "train MELD.Raw --preset paper-meld -o meld-model"
    )
)
@with_pipeline("model", "shard")
def train(
    pipeline: "Pipeline",
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The model's folder. A killed run resumes from it.")],
    init: Annotated[str | None, Option(help="Start from this model: `default`, a folder, or user/repo.")] = None,
    seed: Annotated[int, Option(help="The same seed repeats a run.")] = 0,
    epochs: Epochs = None,
    folds: Annotated[int | None, Option(help="Also cross-validate by dialogue, in this many folds.")] = None,
    force: Force = False,
    form: TableOrJson = None,
) -> None:
    """Train a model on the rows that have an emotion."""

    def call() -> "Result":
        return pipeline.train(inputs, output=output, init=init, seed=seed, epochs=epochs, folds=folds, force=force)

    finish(report(call, "train", form))


@app.command(epilog=examples("evaluate MELD.Raw --split test", "evaluate labels.csv --model my-model -o scores.html"))
@with_pipeline("shard")
def evaluate(
    pipeline: "Pipeline",
    inputs: Inputs,
    split: Annotated[str | None, Option(help="train, dev, test or all. Default: rows new to the model.")] = None,
    form: Annotated[str | None, formats("table", "json", "html")] = None,
    output: Output = None,
    confusion: Annotated[Path | None, Option(help="Also draw the confusion matrix, as PNG, SVG or PDF.")] = None,
    force: Force = False,
) -> None:
    """Score a model against the labels that people gave."""
    if confusion and confusion.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise ErcError("--confusion takes a file that ends in .png, .svg or .pdf.")
    guard = Guard(pipeline.cache.folder, inputs, force)
    if confusion:
        guard.check(confusion)
    result = report(lambda: pipeline.evaluate(inputs, split=split), "evaluation", form, output, guard)
    if confusion:
        from erc_pipeline.outputs.figures import confusion_picture

        guard.write(confusion, confusion_picture(result, confusion.suffix.lower()[1:]))
    finish(result)


@app.command(epilog=examples("agree anna.csv ben.csv", "agree anna/ ben/ labels.csv --merged agreed.csv"))
@with_pipeline(*SHARED.keys() - {"cache", "quiet"})
def agree(
    pipeline: "Pipeline",
    coders: Annotated[
        list[Path],
        Argument(metavar="CODER...", help="Each a manifest, ELAN file, TextGrid or folder."),
    ],
    merged: Annotated[Path | None, Option(help="Also write a manifest of the labels on which they agree.")] = None,
    form: TableOrJson = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Measure how well coders agree with each other, and with the model."""
    if merged and output and merged.resolve() == output.resolve():
        raise ErcError("--merged and -o name the same file. Give each its own.")
    guard = Guard(pipeline.cache.folder, coders, force)
    finish(report(lambda: pipeline.agree(*coders, merged=merged, force=force), "agreement", form, output, guard))


@app.command(epilog=examples("ablate IEMOCAP_features.pkl --preset paper-iemocap --seeds 5"))
@with_pipeline("model", "shard")
def ablate(
    pipeline: "Pipeline",
    inputs: Inputs,
    seeds: Annotated[int, Option(help="How many times to train each variant.")] = 5,
    epochs: Epochs = None,
    variants: Annotated[str | None, Option(help="Only these, such as full,text,no-graph.")] = None,
    split: Annotated[str | None, Option(help="Score on dev or test. Default: test, if there is one.")] = None,
    form: TableOrJson = None,
    output: Output = None,
    force: Force = False,
) -> None:
    """Train with each modality and each part of the model left out, and compare."""

    def call() -> "Result":
        return pipeline.ablate(inputs, seeds=seeds, epochs=epochs, variants=variants, split=split)

    finish(report(call, "ablation", form, output, Guard(pipeline.cache.folder, inputs, force)))


@app.command(epilog=examples("check MELD.Raw --preset paper-meld", "check recordings/"))
@with_pipeline()
def check(pipeline: "Pipeline", inputs: Inputs, form: TableOrJson = None) -> None:
    """Say what was found, what is wrong with it, and what a run would compute."""
    finish(report(lambda: pipeline.check(inputs), "check", form))
