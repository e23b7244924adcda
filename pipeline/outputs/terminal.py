"""Results as tables: readable at 80 columns, coloured on a terminal, plain in a pipe."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from erc_pipeline.core.labels import meaning
from erc_pipeline.core.results import (
    AblationResult,
    Agreement,
    CheckResult,
    ExtractResult,
    Json,
    LabelledDialogue,
    Labels,
    Scores,
    TrainResult,
)
from erc_pipeline.outputs.progress import printable

STYLES = {"surprise": "cyan", "fear": "magenta", "sadness": "blue", "joy": "yellow", "disgust": "green", "anger": "red"}
UNSURE = 0.5
SHOWN_PROBLEMS, SHOWN_DISAGREEMENTS = 5, 20
Lines = Iterator[str | Text]


def clock(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}" if minutes >= 60 else f"{minutes}:{tenths / 10:04.1f}"
    )


def size_text(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def columns(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Lines:
    """The first column is set left, and the others right."""
    cells = [[printable(str(cell)) for cell in row] for row in (head, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for index, (first, *rest) in enumerate(cells):
        right = (" " * (width - cell_len(cell)) + cell for cell, width in zip(rest, widths[1:], strict=True))
        yield Text("  ".join([set_cell_size(first, widths[0]), *right]), "" if index else "bold")


def wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for word in (part for whole in printable(text).split() for part in chop_cells(whole, width)):
        if lines[-1] and cell_len(f"{lines[-1]} {word}") > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def dialogue_lines(dialogue: LabelledDialogue, width: int) -> Lines:
    # Rich's own tables take a second for a thousand rows.
    rows = [("Time", "Speaker", "Emotion", "", "From")]
    for utterance in dialogue.utterances:
        sure = "" if utterance.confidence is None else f"{utterance.confidence:.0%}".rjust(4)
        used = "".join(name[0].upper() for name in utterance.modalities)
        speaker, emotion = printable(utterance.speaker or ""), printable(utterance.emotion or "-")
        rows.append((clock(utterance.start), speaker, emotion, sure, used))
    widths = [min(14, max(map(cell_len, column))) for column in zip(*rows, strict=True)]
    shown = [index for index in range(5) if any(row[index] for row in rows[1:])]
    indent = sum(widths[index] + 2 for index in shown)
    yield Text(printable(dialogue.id), "bold underline")
    for row, said in zip(rows, [None, *dialogue.utterances], strict=True):
        line = Text(style="" if said else "bold")
        faint = " dim" if said and (said.confidence or 0) < UNSURE else ""
        for index in shown:
            style = STYLES.get(meaning(row[2]), "none") + faint if index in (2, 3) else ""
            line.append(set_cell_size(row[index], widths[index]) + "  ", style)
        yield line.append(
            ("\n" + " " * indent).join(wrapped(said.text or "" if said else "Text", max(20, width - indent)))
        )


def label_lines(result: Labels, width: int) -> Lines:
    for dialogue in result.dialogues:
        yield from dialogue_lines(dialogue, width) if dialogue.utterances else [f"{printable(dialogue.id)}: no speech"]
        yield ""
    yield "From: T text, A audio, V visual."
    masks = Counter(pair for row in result.utterances for pair in row.missing.items() if pair[1] != "not in use")
    for (name, reason), count in masks.most_common(SHOWN_PROBLEMS):
        yield "\n  ".join(wrapped(f"No {name} for {count} of {len(result.utterances)}: {reason}.", width - 2))


def extract_lines(result: ExtractResult) -> Lines:
    yield f"Dialogues: {result.dialogues:,}. Utterances: {result.utterances:,}."
    yield from columns(("Stage", "Computed", "Cached"), ((n, x.computed, x.cached) for n, x in result.stages.items()))
    for name, reasons in result.missing.items():
        for reason, count in Counter(reasons).most_common(SHOWN_PROBLEMS):
            yield printable(f"No {name} for {count:,}: {reason}.")


def comparison_lines(result: TrainResult) -> Lines:
    models = {
        "This model": result.dev,
        "Starting model": result.baselines["start"],
        "Majority": result.baselines["majority"],
    }
    titles = {"macro_f1": "Macro F1", "kappa": "Cohen's kappa", "accuracy": "Accuracy", "weighted_f1": "Weighted F1"}
    rows = [(title, *(f"{scores[key]:.2f}" for scores in models.values()), "") for key, title in titles.items()]
    rows += [
        (f"F1 of {label}", *(f"{scores['per_class'][label]['f1']:.2f}" for scores in models.values()), x["support"])
        for label, x in result.dev["per_class"].items()
        if x["support"]
    ]
    rows.append(("Calibration error", f"{result.dev['calibration_error']:.2f}", "", "", ""))
    yield from columns(("On dev" if result.scored_on == "dev" else "Cross-validated", *models, "Rows"), rows)


def train_lines(result: TrainResult) -> Lines:
    yield printable(f"Labels: {', '.join(result.labels)}. Modalities: {', '.join(result.modalities)}.")
    if result.baselines:
        yield from comparison_lines(result)
    named = [] if result.baselines else [("dev", result.dev)]
    named += [(f"fold {number}", fold) for number, fold in enumerate(result.folds, 1)]
    rows = [(name, f"{x['accuracy']:.2%}", f"{x['weighted_f1']:.2%}") for name, x in named]
    for name, summarise in (("mean of folds", fmean), ("std of folds", stdev)) if result.folds else ():
        accuracy, f1 = (summarise([fold[key] for fold in result.folds]) for key in ("accuracy", "weighted_f1"))
        rows.append((name, f"{accuracy:.2%}", f"{f1:.2%}"))
    if rows:
        yield from columns(("Scored on", "Accuracy", "Weighted F1"), rows)
    if len(result.history) > 1:
        yield f"Epoch {result.best_epoch} of {len(result.history)} was best on dev."
    yield printable(f"The model is in {result.folder}.")


def headline_scores(result: Scores) -> list[tuple[str, str, str]]:
    names = {
        "accuracy": "Accuracy",
        "weighted_f1": "Weighted F1",
        "macro_f1": "Macro F1",
        "kappa": "Cohen's kappa",
        "log_loss": "Log loss",
        "calibration_error": "Calibration error",
    }
    return [
        (title, f"{getattr(result, key):.4f}", " to ".join(f"{edge:.4f}" for edge in result.intervals.get(key, ())))
        for key, title in names.items()
        if result.confusion
    ] + [
        (f"{name.capitalize()}: {key}", f"{scores[key]:.4f}", "")
        for name, scores in result.affect.items()
        for key in ("concordance", "correlation")
    ]


def evaluation_lines(result: Scores) -> Lines:
    used = ", ".join(f"{name} {count:,}" for name, count in result.modalities.items())
    yield printable(f"{result.model}, on {result.utterances:,} utterances ({used})")
    yield from columns(("", "Score", "95% interval"), headline_scores(result))
    if not result.confusion:
        return
    yield ""
    rows = [
        (n, *(f"{x[key]:.4f}" for key in ("precision", "recall", "f1")), x["support"])
        for n, x in result.per_class.items()
    ]
    yield from columns(("Label", "Precision", "Recall", "F1", "Rows"), rows)
    yield ""
    confusion = [(label, *row) for label, row in zip(result.labels, result.confusion, strict=True)]
    yield from columns(("True \\ model", *(label[:7] for label in result.labels)), confusion)


def agreement_lines(result: Agreement) -> Lines:
    def measures(scores: Json) -> Iterator[str]:
        for name in ("kappa", "alpha"):
            edges = scores.get("intervals", {}).get(name)
            interval = " ({:.2f} to {:.2f})".format(*edges) if edges else ""
            yield "undefined" if scores[name] is None else f"{scores[name]:.2f}{interval}"

    named = [("All coders", vars(result))] if len(result.coders) > 2 else []
    named += [(", ".join(pair["coders"]), pair) for pair in (*result.pairs, *result.against_model)]
    rows = [(name, x["rows"], f"{x['agreement']:.0%}", *measures(x)) for name, x in named]
    yield from columns(("Coders", "Rows", "Same", "Kappa (95%)", "Alpha (95%)"), rows)
    yield ""
    labels = [(label, *measures(x), *x["counts"].values()) for label, x in result.per_label.items()]
    yield from columns(("Label", "Kappa", "Alpha", *result.coders), labels)
    yield ""
    count = len(result.disagreements)
    more = f". The first {SHOWN_DISAGREEMENTS}; --format json lists all." if count > SHOWN_DISAGREEMENTS else ""
    yield f"Disagreements: {count:,}{more}"
    for row in result.disagreements[:SHOWN_DISAGREEMENTS]:
        given = ", ".join(f"{name}: {label}" for name, label in row["labels"].items() if label)
        yield printable(f"{row['dialogue']} {clock(row['start']) or row['id']}  {given}")
        words = ": ".join(filter(None, (row["speaker"], row["text"])))
        yield from (f"  {line}" for line in wrapped(words, 78) if line)


def ablation_lines(result: AblationResult) -> Lines:
    def cell(score: Json) -> str:
        return f"{100 * score['mean']:.2f}" + ("" if score["spread"] is None else f" ± {100 * score['spread']:.2f}")

    rows = [
        (
            row["variant"],
            *(cell(row[key]) for key in ("accuracy", "weighted_f1", "dev_weighted_f1")),
            "" if row["p_value"] is None else f"{row['p_value']:.3f}",
        )
        for row in result.rows
    ]
    yield from columns(("Variant", "Accuracy", "Weighted F1", "On dev", "p"), rows)
    yield f"On {result.split}: mean ± standard deviation of {result.seeds} seeds. p: paired t-test against full."


def some(items: Sequence[str], separator: str) -> str:
    more = [f"and {len(items) - SHOWN_PROBLEMS:,} more"] if len(items) > SHOWN_PROBLEMS else []
    return printable(separator.join([*items[:SHOWN_PROBLEMS], *more]))


def check_lines(result: CheckResult) -> Lines:
    splits = result.splits
    labels = dict.fromkeys(label for split in splits.values() for label in split["labels"])
    rows = [(name, *(split[name] for split in splits.values())) for name in ("dialogues", "utterances")]
    rows += [(f"  {label}", *(split["labels"].get(label, 0) for split in splits.values())) for label in labels]
    yield from columns(("", *splits), rows)
    for file, transcript in ((recording["file"], recording["transcript"]) for recording in result.recordings):
        source = "its subtitle track" if transcript == file else transcript or "speech recognition"
        yield printable(f"{file}: words from {source}")
    for found in result.transcripts:
        yield printable(f"{found['file']}: read as {found['layout']}")
        yield "  Speakers: " + printable(", ".join(found["speakers"]) or "not named")
        yield from (printable(f"  Left out: {line}") for line in found["left_out"])
    for kind, places in result.problems.items():
        yield f"{kind.capitalize()}: {len(places):,}\n  " + some(places, "\n  ")
    for pair, names in result.shared_speakers.items():
        yield f"Speakers shared between {pair}: {len(names)} ({some(names, ', ')})"
    yield from columns(("Stage", "To compute", "Cached"), ((n, *x.values()) for n, x in result.stages.items()))
    if any(result.stages[name]["to_compute"] for name in ("speech", "words")):
        yield "Utterances that speech recognition has yet to find are not counted."
