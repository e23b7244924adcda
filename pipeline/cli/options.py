"""The options that the commands share, declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Inputs = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...", help="Recordings, transcripts, folders, manifests or a corpus's root.", readable=False
    ),
]
Output = Annotated[Path | None, Option("--output", "-o", help="Write here. The extension picks the format.")]
Force = Annotated[bool, Option("--force", help="Replace an output that is not our own and unchanged.")]
Epochs = Annotated[int | None, Option(help="At most this many epochs.")]
CacheFolder = Annotated[Path | None, Option(help="The cache's folder. Default: ERC_PIPELINE_CACHE, or the user's.")]


def formats(*names: str) -> Any:
    return Option("--format", metavar="F", help=f"One of {', '.join(names)}.")


TableOrJson = Annotated[str | None, formats("table", "json")]


def examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  erc-pipeline {command}" for command in commands)


SHARED: dict[str, tuple[Any, object, str]] = {
    "model": (str | None, None, "`default`, a folder that train wrote, or user/repo on the Hugging Face hub."),
    "preset": (str | None, None, "default, light, paper-meld, paper-iemocap, paper-iemocap-4, or a TOML file."),
    "modalities": (str | None, None, "Some of text,audio,visual."),
    "transcript": (Path | None, None, "The transcript of the one recording."),
    "rttm": (Path | None, None, "Who speaks when in the one recording, from another tool."),
    "speakers": (int | None, None, "How many people speak. Default: find out."),
    "speaker_model": (Path | None, None, "A WeSpeaker or 3D-Speaker ONNX file, to tell voices apart with."),
    "language": (str | None, None, "The spoken language, such as en or de. Default: find out."),
    "whisper": (str, "small", "The speech recogniser: tiny, base, small, medium, large-v3, or a folder."),
    "audio_track": (int | None, None, "Which audio track, counted from 1. Default: the file's own choice."),
    "shard": (str | None, None, "I/N: only the Ith of N parts of the dialogues, for job arrays."),
    "cache": (Path | None, None, "The cache's folder. Default: ERC_PIPELINE_CACHE, or the user's."),
    "jobs": (int | None, None, "How many cores to use. Default: all."),
    "device": (str, "auto", "auto, cpu, cuda or mps."),
    "scheduler": (str | None, None, "The address of a Dask scheduler."),
    "patience": (float, 120.0, "Seconds before a decoder counts as hung, and as much again for each 30 s of media."),
    "quiet": (bool, False, "No progress; only results and problems."),
}


def with_pipeline(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the shared options to a command, which gets them as a Pipeline in its first parameter."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(command).parameters.values())[1:]
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=default,
                annotation=Annotated[kind, Option(f"--{name.replace('_', '-')}", help=text)],
            )
            for name, (kind, default, text) in SHARED.items()
            if name not in without
        ]

        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**given: Any) -> None:
            from erc_pipeline.api import Pipeline

            with Pipeline(**{parameter.name: given.pop(parameter.name) for parameter in shared}) as pipeline:
                command(pipeline, **given)

        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
        return run

    return decorate
