"""`train --init default` on a new scheme of three labels, against a fixed mapping of the default's seven onto them.

python benchmarks/own_labels.py DATA [DRAWS]

The rows are MUStARD's from The Big Bang Theory, as words alone. The default model has never read them.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score, f1_score

from erc_pipeline import Pipeline

COUNTS = (100, 200, 300)
CONTEXT = 2  # lines before each labelled one
MAPPING = {"neutral": "none", "joy": "positive", "surprise": "positive"}
MAPPING |= dict.fromkeys(("anger", "disgust", "fear", "sadness"), "negative")
pipeline = Pipeline(quiet=True, modalities="text")


def schemes(data: Path) -> dict[str, pd.DataFrame]:
    table = pd.read_csv(data / "mustard/labels.csv").query("show == 'BBT'").groupby("dialogue").tail(CONTEXT + 1)
    rated = pd.cut(table.valence, [0, 3, 5, 9], labels=["negative", "none", "positive"])
    labels = {"emotions, grouped": table.emotion.map(MAPPING), "valence, in three": rated}
    return {name: table[["dialogue", "speaker", "text"]].assign(emotion=x) for name, x in labels.items()}


def draw(table: pd.DataFrame, count: int, seed: int, scratch: Path) -> dict[str, float]:
    """Each dialogue has one labelled line. Those that do not train are scored."""
    chosen = table.dialogue.isin(np.random.default_rng(seed).permutation(table.dialogue.unique())[:count])
    table[chosen].to_csv(scratch / "train.csv", index=False)
    table[~chosen].to_csv(scratch / "scored.csv", index=False)
    trained = pipeline.train(scratch / "train.csv", init="default", output=scratch / "model")
    scores = pipeline.evaluate(scratch / "scored.csv", split="all")
    rows = [row for row in pipeline.label(scratch / "scored.csv", model="default").utterances if row.annotation]
    truth, mapped = [row.annotation for row in rows], [MAPPING.get(row.emotion or "", "none") for row in rows]
    return {
        "Macro F1": scores.macro_f1,
        "As train reported": trained.dev["macro_f1"],
        "Fixed mapping": f1_score(truth, mapped, average="macro"),
        "Kappa": scores.kappa,
        "Its kappa": cohen_kappa_score(truth, mapped),
        "Calibration error": scores.calibration_error,
    }


if __name__ == "__main__":
    for name, table in schemes(Path(sys.argv[1])).items():
        for count in COUNTS:
            with tempfile.TemporaryDirectory() as folder:
                seeds = range(int(sys.argv[2]) if sys.argv[2:] else 5)
                draws = pd.DataFrame([draw(table, count, seed, Path(folder)) for seed in seeds])
            means = ", ".join(f"{key} {x.mean():.3f} ± {x.std():.3f}" for key, x in draws.items())
            print(f"{name}, {count} rows: {means}", flush=True)
