"""The labels' colours, and pictures for a paper: a confusion matrix and a dialogue's timeline."""

import io
from collections.abc import Sequence
from itertools import cycle
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.labels import meaning
from erc_pipeline.core.records import DIMENSIONS
from erc_pipeline.core.results import LabelledDialogue, LabelledUtterance, Labels, Scores
from erc_pipeline.outputs.terminal import UNSURE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    "neutral": "#b8bcc2",
    "surprise": "#56b4e9",
    "fear": "#cc79a7",
    "sadness": "#0072b2",
    "joy": "#f0c419",
    "disgust": "#009e73",
    "anger": "#d55e00",
}
SPARE_COLOURS = ("#332288", "#88ccee", "#117733", "#ddcc77", "#882255", "#44aa99", "#aa4499", "#999933")
CURVES = {"valence": ("#1c2026", "-"), "arousal": ("#b4482b", "--")}
LINES_PER_REACH = 25  # a curve is a running mean, which reaches one line further each way for so many lines
PAGE_WIDTH = 7.0  # inches: two columns
Placed = tuple[float, float, LabelledUtterance]


def colours_of(labels: Sequence[str]) -> dict[str, str]:
    spare = cycle(SPARE_COLOURS)
    return {label: COLOURS.get(meaning(label)) or next(spare) for label in dict.fromkeys(labels)}


def rendered(figure: "Figure", form: str, dpi: int) -> bytes:
    from matplotlib import rc_context

    picture = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):  # text stays text, as publishers ask
        figure.savefig(picture, format=form, dpi=dpi)
    return picture.getvalue()


def confusion_picture(result: Scores, form: str) -> bytes:
    from matplotlib.figure import Figure

    if not result.confusion:
        raise ErcError("There is no confusion matrix to draw: these rows have ratings, and no `emotion`.")
    counts, size = np.array(result.confusion), len(result.labels)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    figure = Figure((2 + 0.55 * size, 1.6 + 0.55 * size), layout="constrained")
    axes = figure.add_subplot(xlabel="Model", ylabel="True")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(size), result.labels, rotation=40, ha="right", parse_math=False)
    axes.set_yticks(range(size), result.labels, parse_math=False)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count), ha="center", va="center", color="w" if shares[row, column] > 0.55 else "k")
    return rendered(figure, form, 130)


def placed(dialogue: LabelledDialogue) -> tuple[list[Placed], str]:
    """Each utterance's span, and the axis's title. Clips, and words with no times, are laid end to end."""
    spans = [(row.start or 0.0, row.end, row) for row in dialogue.utterances if row.end is not None]
    if not spans or len({row.file for row in dialogue.utterances if row.file}) > 1:
        return [(n - 0.5, n + 0.5, row) for n, row in enumerate(dialogue.utterances, 1)], "Utterance"
    unit, name = (60, "min") if max(end for _, end, _ in spans) > 300 else (1, "s")
    return [(start / unit, end / unit, row) for start, end, row in spans], f"Time ({name})"


def running_mean(values: Sequence[float]) -> np.ndarray:
    reach = len(values) // LINES_PER_REACH
    return np.array([np.mean(values[max(0, index - reach) : index + reach + 1]) for index in range(len(values))])


def is_unsure(row: LabelledUtterance) -> bool:
    return not row.annotation and row.confidence is not None and row.confidence < UNSURE


def draw_lane(axes: "Axes", said: Sequence[Placed], colours: dict[str, str], curves: Sequence[str]) -> None:
    """Labels as bars around y = 1.45, above the curves' range of -1 to 1."""
    for unsure, height in ((False, 0.5), (True, 0.2)):
        bars = [
            ((start, end - start), colours[label])
            for start, end, row in said
            if (label := row.annotation or row.emotion) and unsure == is_unsure(row)
        ]
        axes.broken_barh([span for span, _ in bars], (1.45 - height / 2, height), facecolors=[x for _, x in bars])
    coded = [(start, end - start) for start, end, row in said if row.annotation]
    axes.broken_barh(coded, (1.11, 0.06), facecolors="k")
    for name in curves:
        known = [((start + end) / 2, getattr(row, name)) for start, end, row in said if getattr(row, name) is not None]
        times, values = [time for time, _ in known], running_mean([value for _, value in known])
        colour, style = CURVES[name]
        axes.plot(times, values, style, color=colour, lw=1.1, marker="." if len(known) < LINES_PER_REACH else "")
    axes.axhline(0, color="#c9ced6", lw=0.6, zorder=0)
    axes.set_yticks([-1, 0, 1])
    axes.set_ylim(-1.1 if curves else 1.05, 1.8)
    axes.spines["left"].set(bounds=(-1, 1), visible=bool(curves))
    axes.spines[["top", "right"]].set_visible(False)


def timeline_picture(result: Labels, dialogue: LabelledDialogue, form: str) -> bytes:
    """A lane for each speaker. A person's label is drawn in place of the model's."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    spans, title = placed(dialogue)
    rows = [row for _, _, row in spans]
    speakers = list(dict.fromkeys(row.speaker for row in rows)) or [None]
    curves = [name for name in DIMENSIONS if any(getattr(row, name) is not None for row in rows)]
    # The whole study's labels, so that each has the same colour in every figure.
    colours = colours_of([*result.labels, *sorted({row.annotation for row in result.utterances if row.annotation})])
    used = {row.annotation or row.emotion for row in rows}
    with rc_context({"font.size": 8, "text.parse_math": False}):
        figure = Figure((PAGE_WIDTH, 0.9 + (0.95 if curves else 0.35) * len(speakers)), layout="constrained")
        lanes = figure.subplots(len(speakers), sharex=True, squeeze=False)[:, 0]
        for speaker, axes in zip(speakers, lanes, strict=True):
            draw_lane(axes, [span for span in spans if span[2].speaker == speaker], colours, curves)
            name = fill(speaker or "Unknown", 16) if rows else "No speech"
            axes.set_ylabel(name, rotation=0, ha="right", va="center")
        lanes[-1].set(xlabel=title, xlim=(0, max((end for _, end, _ in spans), default=0) or 1))
        lanes[-1].xaxis.get_major_locator().set_params(integer=True)
        key: list[Patch | Line2D] = [Patch(color=x, label=label) for label, x in colours.items() if label in used]
        key += [Line2D([], [], color=CURVES[name][0], ls=CURVES[name][1], lw=1.1, label=name) for name in curves]
        if any(row.annotation for row in rows):
            key.append(Line2D([], [], color="k", lw=2, label="underlined: a person's label"))
        if any(map(is_unsure, rows)):
            key.append(Line2D([], [], color="#8a919c", lw=3, label=f"thin: under {UNSURE:.0%}"))
        figure.legend(handles=key, loc="outside upper center", ncols=6, frameon=False, handlelength=1.6)
        return rendered(figure, form, 300)
