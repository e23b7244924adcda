"""What `train` writes beside the weights: the history, its curves, and a model card."""

from collections.abc import Mapping
from pathlib import Path

from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.errors import FileError
from erc_pipeline.core.results import TrainResult
from erc_pipeline.model.checkpoint import Card
from erc_pipeline.outputs.figures import PAGE_WIDTH, rendered
from erc_pipeline.outputs.guard import Guard
from erc_pipeline.outputs.manifest import csv_text
from erc_pipeline.outputs.pages import templates

COLUMNS = ["epoch", "train_loss", "log_loss", "weighted_f1"]
PANELS = {"Loss": {"train_loss": "training", "log_loss": "dev"}, "Weighted F1": {"weighted_f1": "dev"}}
COLOURS = {"training": "#0072b2", "dev": "#d55e00"}


def curves(result: TrainResult) -> bytes:
    from matplotlib.figure import Figure

    figure, epochs = Figure((PAGE_WIDTH, 2.8), layout="constrained"), range(1, len(result.history) + 1)
    for axes, (title, lines) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        for column, split in lines.items():
            values = [epoch.get(column, float("nan")) for epoch in result.history]
            axes.plot(epochs, values, ".-", color=COLOURS[split], label=split)
        axes.axvline(result.best_epoch, color="grey", linestyle=":", label="saved")
        axes.set(xlabel="Epoch", ylabel=title)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.legend(frameon=False)
    return rendered(figure, "png", 130)


def public(name: str) -> str:
    return "a local model" if name and (Path(name).is_absolute() or ("/" in name and Path(name).exists())) else name


def write_training_report(
    result: TrainResult, card: Card, counts: Mapping[str, int], start: str | None, guard: Guard
) -> None:
    """The card is written to be shared, so it holds no words, names or paths of the corpus."""
    rows = [{"epoch": number} | epoch for number, epoch in enumerate(result.history, 1)]
    write_atomically(result.folder / "history.csv", csv_text(COLUMNS, rows).encode())
    write_atomically(result.folder / "history.png", curves(result))
    encoders = {name: public(str(card.preset[name].get("model", ""))) for name in card.dims}
    template = templates().get_template("model-card.md")
    text = template.render(result=result, card=card, counts=counts, encoders=encoders, start=start and public(start))
    try:
        guard.write(result.folder / "README.md", text.encode())
    except FileError:
        result.notes.append(f"{result.folder / 'README.md'} is not ours to replace, so it may describe an older model.")
