"""The acted corpora that the recipes share, and which of their actors no shipped weight may be trained on."""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
RUNS = ROOT / "runs"
WITHHELD = {"ravdess": slice(-4, None), "crema-d-audio": slice(2, None, 5), "javanese-video": slice(1, None, 4)}
FOLDS = 6


def acted(data: Path) -> pd.DataFrame:
    """Columns: path, corpus, actor, emotion, text, withheld, and a fold by actor."""
    tables = []
    for corpus, withheld in WITHHELD.items():
        table = pd.read_csv(data / corpus / "labels.csv")
        actors = sorted(table.speaker.unique())
        kept = [actor for actor in actors if actor not in actors[withheld]]
        tables.append(
            table.assign(
                path=[str((data / corpus / file).resolve()) for file in table.file],
                corpus=corpus,
                actor=corpus + " " + table.speaker,
                withheld=~table.speaker.isin(kept),
                fold=[kept.index(actor) % FOLDS if actor in kept else -1 for actor in table.speaker],
            )
        )
    joined = pd.concat(tables, ignore_index=True)
    return joined[joined.emotion != "calm"].reset_index(drop=True)
