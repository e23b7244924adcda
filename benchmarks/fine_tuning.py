"""`train --init default` on a few true labels, scored on other dialogues of the same development split.

python benchmarks/fine_tuning.py DATA [DRAWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from erc_pipeline import Pipeline

SCORED = 400
COUNTS = (20, 60, 200, 700)
pipeline = Pipeline(quiet=True, modalities="text")


def corpora(data: Path) -> dict[str, pd.DataFrame]:
    meld = pd.read_csv(data / "meld/dev_sent_emo.csv").rename(columns=str.lower)
    tables = {"MELD": meld.rename(columns={"dialogue_id": "dialogue", "utterance": "text"})}
    for name in ("dailydialog", "goemotions"):
        table = pd.read_csv(data / f"text/{name}.csv").query("split == 'dev'").dropna(subset="emotion")
        tables[name] = table.head(SCORED + max(COUNTS))
    return {name: table.filter(["dialogue", "speaker", "text", "emotion"]) for name, table in tables.items()}


def scores(rows: Path, model: Path | str) -> np.ndarray:
    result = pipeline.evaluate(rows, model=model, split="all")
    return np.array([100 * result.weighted_f1, result.log_loss, result.calibration_error])


def changes(table: pd.DataFrame, seed: int, scratch: Path) -> dict[str, np.ndarray]:
    """The starting model's scores, and how each way of labelling changes them."""
    order = np.random.default_rng(seed).permutation(table.dialogue.unique())
    table = table.set_index("dialogue").loc[order].reset_index()
    is_scored = table.dialogue.isin(table.dialogue.head(SCORED))
    table[is_scored].to_csv(scored := scratch / "scored.csv", index=False)
    pool = table[~is_scored]
    pool.to_csv(labelled := scratch / "labelled.csv", index=False)
    right = pool.emotion == [row.emotion for row in pipeline.label(labelled, model="default").utterances]
    cases = {f"{count} labels": pool.assign(emotion=pool.emotion.head(count)) for count in COUNTS}
    cases["only its errors"] = pool.assign(emotion=pool.emotion[~right])
    cases["only its errors, with no other lines"] = pool[~right]
    cases["only where it is right"] = pool.assign(emotion=pool.emotion[right])
    found = {"start": scores(scored, "default")}
    for case, rows in cases.items():
        rows.to_csv(labelled, index=False)
        found[case] = scores(scored, pipeline.train(labelled, init="default", output=scratch / "model").folder)
        found[case] -= found["start"]
    return found


if __name__ == "__main__":
    print(
        "| Corpus | Labels | Weighted F1 | Its worst draw | Log loss | Calibration error |\n|---|---|---|---|---|---|"
    )
    for name, table in corpora(Path(sys.argv[1])).items():
        with tempfile.TemporaryDirectory() as folder:
            draws = [changes(table, seed, Path(folder)) for seed in range(int(sys.argv[2]) if sys.argv[2:] else 5)]
        for case in draws[0]:
            f1, loss, error = np.array([draw[case] for draw in draws]).T
            print(
                f"| {name} | {case} | {f1.mean():+.1f} | {f1.min():+.1f} | {loss.mean():+.3f} | {error.mean():+.3f} |",
                flush=True,
            )
