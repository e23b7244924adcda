"""The model card's figures for text, through `label`.

python benchmarks/words.py DATA english|languages   on rows that were neither trained nor selected on
python benchmarks/words.py DATA test                on MELD's test split: once for a shipped model
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import meld_rows
from sklearn.metrics import f1_score

from erc_pipeline import Pipeline
from erc_pipeline.extractors.text.flattening import as_recognised
from erc_pipeline.model.metrics import agreement_of_ratings, bootstrap, calibration_error, log_loss, macro_f1

TRANSLATED_DIALOGUES = 200
pipeline = Pipeline(quiet=True, modalities="text")


def report(name: str, rows: pd.DataFrame) -> None:
    """A line with no answer counts as wrong."""
    result = pipeline.label(rows[["dialogue", "speaker", "text", "emotion"]])
    labels, table = result.labels, result.to_pandas()
    known = table[table.emotion.notna()]
    if len(known):
        truth = known.emotion.map(labels.index).to_numpy()
        answers = known[[f"p_{label}" for label in labels]].fillna(1 / len(labels)).to_numpy()
        predicted = np.where(known.predicted.isna(), (truth + 1) % len(labels), answers.argmax(1))
        macro, weighted, each = (100 * f1_score(truth, predicted, average=x) for x in ("macro", "weighted", None))
        resampled = bootstrap(truth, predicted, known.dialogue.to_numpy(), len(labels))
        print(
            f"{name}, {len(known)} rows: weighted F1 {weighted:.2f}, macro F1 {macro:.1f} "
            f"(95%: {np.percentile(100 * macro_f1(resampled), [2.5, 97.5]).round(1)}), "
            f"accuracy {np.mean(truth == predicted):.1%}, log loss {log_loss(answers, truth):.3f}, "
            f"calibration error {calibration_error(answers, truth):.3f}\n  F1 of {labels}: {each.round(1)}\n"
            f"  said {np.bincount(predicted)}, true {np.bincount(truth)}, by {dict(known.predicted_by.value_counts())}"
        )
    if "valence" in rows:
        rated = rows.valence.notna().to_numpy()
        valence = table.predicted_valence.fillna(0).to_numpy()
        print(f"{name}, valence: {agreement_of_ratings(valence[rated], rows.valence.to_numpy()[rated])}")
    sys.stdout.flush()


def held_back(data: Path, name: str) -> pd.DataFrame:
    """The half of a dev split's dialogues that the recipe does not select on."""
    rows = pd.read_csv(data / f"text/{name}.csv").query("split == 'dev'").dropna(subset="text")
    return rows[pd.factorize(rows.dialogue)[0] % 2 == 1]


def english(data: Path) -> None:
    report("GoEmotions", held_back(data, "goemotions").dropna(subset="emotion"))
    report("DailyDialog", held_back(data, "dailydialog"))
    report("MOSEI", held_back(data, "mosei").assign(emotion=None, valence=lambda rows: rows.sentiment / 3))
    mustard = pd.read_csv(data / "mustard/labels.csv").dropna(subset="text")
    sincere = mustard.query("sarcasm == 0 and show != 'FRIENDS' and emotion.notna()").dialogue
    rows = mustard[mustard.dialogue.isin(sincere)]
    report("MUStARD++, not sarcastic and not Friends", rows.assign(valence=(rows.valence - 5) / 4))


def languages(data: Path) -> None:
    for name in ("meld-de", "meld-zh", "emotiontalk-zh"):
        report(name, held_back(data, name))
    german, chinese = (held_back(data, f"dailydialog-{code}") for code in ("de", "zh"))
    chosen = german.dialogue.unique()[:TRANSLATED_DIALOGUES]
    german, chinese = (rows[rows.dialogue.isin(chosen)] for rows in (german, chinese))
    report("DailyDialog in German", german)
    report("DailyDialog in Chinese", chinese)
    report(
        "DailyDialog, one speaker in each", german.assign(text=german.text.where(german.speaker == "A", chinese.text))
    )


def test(data: Path) -> None:
    names = {"Dialogue_ID": "dialogue", "Speaker": "speaker", "Utterance": "text", "Emotion": "emotion"}
    rows = pd.DataFrame(meld_rows(data, "test")).rename(columns=names)
    report("MELD test", rows)
    report("MELD test, with no '!', dots or dashes", rows.assign(text=rows.text.map(as_recognised)))


if __name__ == "__main__":
    {"english": english, "languages": languages, "test": test}[sys.argv[2]](Path(sys.argv[1]).resolve())
