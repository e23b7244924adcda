"""The model card's figures, through `label`.

python benchmarks/quality.py DATA dev     on MELD's dev split, for use while tuning
python benchmarks/quality.py DATA test    on withheld actors and MELD's test audio: once for a shipped model
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import MADE, ffmpeg, meld_clips, meld_rows, withheld_actors, write_manifest
from sklearn.metrics import f1_score

from erc_pipeline import Pipeline
from erc_pipeline.extractors.text.flattening import as_recognised
from erc_pipeline.model.metrics import calibration_error, log_loss

FRIENDS = {
    "Chandler": "Marek",
    "Joey": "Tunde",
    "Monica": "Irene",
    "Phoebe": "Leila",
    "Rachel": "Sofia",
    "Ross": "Hugo",
}
pipeline = Pipeline(quiet=True)


def report(name: str, rows: list[dict], modalities: str, groups: list[str] | None = None) -> np.ndarray:
    """An utterance with no answer counts as wrong."""
    result = pipeline.label(write_manifest(MADE / "quality.csv", rows), modalities=modalities)
    labels = result.labels
    truth = np.array([labels.index(one.annotation) for one in result.utterances])
    answers = np.array(
        [[one.probabilities.get(label, 1 / len(labels)) for label in labels] for one in result.utterances]
    )
    predicted = np.array([labels.index(one.emotion) if one.emotion else -1 for one in result.utterances])
    right = predicted == truth
    by_group = (
        "".join(f"; {key} {x.mean():.1%} of {len(x)}" for key, x in pd.Series(right).groupby(groups)) if groups else ""
    )
    print(
        f"{name} ({modalities}), {len(rows)} rows: accuracy {right.mean():.1%}, "
        f"weighted F1 {f1_score(truth, predicted, average='weighted'):.2%}, log loss {log_loss(answers, truth):.3f}, "
        f"calibration error {calibration_error(answers, truth):.3f}{by_group}",
        flush=True,
    )
    return answers


def one_codec(file: Path) -> str:
    """So that the codec tells the model nothing."""
    arguments = ("-i", file, "-c:v", "copy", "-c:a", "aac", "-b:a", "64k", "-ac", 1, "-ar", 24_000)
    return str(ffmpeg(MADE / f"recoded/{file.parent.name}-{file.stem}.mp4", *arguments))


def dev(data: Path) -> None:
    clips = [
        {
            "dialogue": 29,
            "file": str(file),
            "speaker": row["Speaker"],
            "text": row["Utterance"],
            "emotion": row["Emotion"],
        }
        for file, row in meld_clips(data)
    ]
    neutral = np.array([row["emotion"] == "neutral" for row in clips])
    for modalities in ("text", "text,audio", "text,audio,visual"):
        answers = report("MELD dialogue 29", clips, modalities)
        print(f"  mean probability of neutral on its {neutral.sum()} neutral lines: {answers[neutral, 0].mean():.3f}")
    rows = [
        {"dialogue": row["Dialogue_ID"], "speaker": row["Speaker"], "text": row["Utterance"], "emotion": row["Emotion"]}
        for row in meld_rows(data, "dev")
    ]
    report("MELD dev", rows, "text")
    renamed = [
        row | {"text": re.sub(rf"\b({'|'.join(FRIENDS)})\b", lambda m: FRIENDS[m[0]], row["text"])} for row in rows
    ]
    report("MELD dev, with other names in the words", renamed, "text")
    report("MELD dev, flattened", [row | {"speaker": "", "text": as_recognised(row["text"])} for row in rows], "text")


def test(data: Path) -> None:
    table = withheld_actors(data).fillna("")
    rows = {
        corpus: [{"file": one_codec(Path(x.path)), "text": x.text, "emotion": x.emotion} for x in part.itertuples()]
        for corpus, part in table.groupby("corpus")
    }
    # RAVDESS gives its women even numbers.
    sexes = ["men" if int(actor[-2:]) % 2 else "women" for actor in table.query("corpus == 'ravdess'").actor]
    report("RAVDESS", rows["ravdess"], "text,audio", sexes)
    report("CREMA-D", rows["crema-d-audio"], "audio")
    for modalities in ("visual", "audio,visual"):
        report("Javanese", rows["javanese-video"], modalities)
    television = pd.read_csv(data / "meld-test-audio/labels.csv").to_dict("records")
    television = [row | {"file": one_codec(data / "meld-test-audio" / row["file"])} for row in television]
    for modalities in ("text", "text,audio"):
        report("MELD test audio", television, modalities)


if __name__ == "__main__":
    {"dev": dev, "test": test}[sys.argv[2]](Path(sys.argv[1]).resolve())
