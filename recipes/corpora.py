"""The labelled recordings that the recipes share, and the speakers that no shipped weight may be trained on."""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
RUNS = ROOT / "runs"
ACTED = ["ravdess", "crema-d-audio", "javanese-video", "nemo", "ased"]
WITHHELD = {  # of each corpus's speakers, in sorted order
    "ravdess": lambda speakers: speakers[-4:],
    "crema-d-audio": lambda speakers: speakers[2::5],
    "javanese-video": lambda speakers: speakers[1::4],
    "nemo": lambda speakers: [],
    "ased": lambda speakers: [],
    "mustard": lambda speakers: [
        name for name in speakers if name.startswith(("Leonard", "Stuart", "Person", "Other"))
    ],
}
FOLDS = 6


def recordings(data: Path) -> pd.DataFrame:
    """Each corpus's own columns, and: path, corpus, actor, withheld, and a fold by actor."""
    tables = []
    for corpus, withheld in WITHHELD.items():
        table = pd.read_csv(data / corpus / "labels.csv", dtype={"speaker": str}).dropna(subset="file")
        actors = sorted(table.speaker.unique())
        kept = [actor for actor in actors if actor not in withheld(actors)]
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


def training_recordings(data: Path) -> pd.DataFrame:
    """Every fit takes its recordings from here."""
    return recordings(data).query("not withheld").drop(columns="withheld")
