"""Time each command and its Python call on a small and a large input, with the seconds spent in each stage.

python benchmarks/commands.py DATA [small] [large]

The command line starts cold. The Python call has its networks loaded already, as in a notebook.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from inputs import ROOT, clip_manifest, long_video
from timing import ERC, measured

from erc_pipeline import Pipeline
from erc_pipeline.outputs.writing import FORMATS

SAMPLE = ROOT / "sample_media/dialogue.mp4"


def main(data: Path, sizes: list[str], scratch: Path) -> None:
    pipeline = Pipeline(cache=scratch / "python", quiet=True)
    pipeline.label(SAMPLE)
    pipeline.extract(SAMPLE, preset="light")
    print("| Command | Input | Command line | Python | Seconds in stages (Python) |\n|---|---|---|---|---|")
    for size in sizes:
        video, clips = (SAMPLE, 20) if size == "small" else (long_video(data, 6), 64)
        manifest, model = clip_manifest(data, clips), scratch / "model"
        for folder in ("python", "command"):
            shutil.rmtree(scratch / folder, ignore_errors=True)
        # After `extract`, the vectors are cached.
        for name, file, options in [
            ("label", video, {"model": "default"}),
            ("check", manifest, {"preset": "light"}),
            ("extract", manifest, {"preset": "light"}),
            ("export", manifest, {"preset": "light", "output": scratch / "a.npz"}),
            ("train", manifest, {"preset": "light", "epochs": 3, "output": model}),
            ("evaluate", manifest, {"model": model, "split": "all"}),
            ("ablate", manifest, {"preset": "light", "epochs": 1, "seeds": 1, "variants": "full,no-graph"}),
        ]:
            flags = [part for key, value in options.items() for part in (f"--{key}", value)]
            command = measured(*ERC, name, file, *flags, "--cache", scratch / "command", "--quiet").seconds
            began = time.perf_counter()
            result = getattr(pipeline, name)(file, **options)
            python = time.perf_counter() - began
            stages = result.stages.items() if name in ("label", "extract") else ()
            spent = ", ".join(f"{stage} {counts.seconds:.1f}" for stage, counts in stages if counts.seconds >= 0.05)
            print(f"| `{name}` | {file.name} | {command:.2f} s | {python:.2f} s | {spent} |", flush=True)
            for form, suffix in FORMATS.items() if name == "label" else ():
                began = time.perf_counter()
                result.save(scratch / f"out{suffix}")
                print(f"| as {form} | {file.name} | | {time.perf_counter() - began:.3f} s | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["small", "large"], Path(folder))
