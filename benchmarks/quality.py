"""The model card's figures, through `label`.

python benchmarks/quality.py DATA dev     on MELD's dev split, for use while tuning
python benchmarks/quality.py DATA test    on withheld speakers and MELD's test audio: once for a shipped model
"""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from inputs import MADE, ffmpeg, meld_clips, meld_rows, withheld_actors, write_manifest
from scipy.stats import sem
from sklearn.metrics import balanced_accuracy_score, f1_score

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
    truth = np.array([labels.index(line.annotation) for line in result.utterances])
    answers = np.array(
        [[line.probabilities.get(label, 1 / len(labels)) for label in labels] for line in result.utterances]
    )
    predicted = np.array([labels.index(line.emotion) if line.emotion else -1 for line in result.utterances])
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
    angry, sad = ([x.arousal or 0 for x in result.utterances if x.annotation == name] for name in ("anger", "sadness"))
    if modalities == "audio":
        print(
            f"  mean recall {balanced_accuracy_score(truth, predicted):.1%}; "
            f"arousal ranks anger above sadness in {np.greater.outer(angry, sad).mean():.0%} of pairs"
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


def television(data: Path, speakers: set[str]) -> None:
    """MUStARD++'s lines after their context. A gain that survives swapping the clips does not come from listening."""
    rows = pd.read_csv(data / "mustard/labels.csv").dropna(subset="text")
    rows = rows[rows.dialogue.isin(rows.dialogue[rows.file.notna() & rows.speaker.isin(speakers)])]
    rows = rows[["dialogue", "speaker", "text", "emotion", "arousal"]].assign(file=f"{data}/mustard/" + rows.file)
    known = rows.file.notna().to_numpy()
    swapped = rows.copy()
    swapped.loc[known, "file"] = np.random.default_rng(0).permutation(rows.file[known])
    runs = {
        "words": pipeline.label(rows, modalities="text"),
        "everything": pipeline.label(rows),
        "swapped clips": pipeline.label(swapped),
        "voice": pipeline.label(rows[known], modalities="audio"),
    }
    losses = {}
    for name, result in runs.items():
        lines = [line for line in result.utterances if line.annotation]
        truth, predicted = [line.annotation for line in lines], [line.emotion or "none" for line in lines]
        losses[name] = -np.log([line.probabilities.get(line.annotation, 1 / 7) for line in lines])
        gain = losses["words"] - losses[name]
        print(
            f"MUStARD++, {name}, {len(lines)} rows: weighted F1 {f1_score(truth, predicted, average='weighted'):.1%}, "
            f"mean recall {balanced_accuracy_score(truth, predicted):.1%}, log loss {losses[name].mean():.3f} "
            f"({gain.mean():.3f} ± {sem(gain):.3f} under the words'), "
            f"arousal r {np.corrcoef([line.arousal or 0 for line in lines], rows.arousal[known])[0, 1]:.2f}",
            flush=True,
        )


def test(data: Path) -> None:
    table = withheld_actors(data).fillna({"text": ""})
    rows = {
        corpus: [{"file": one_codec(Path(x.path)), "text": x.text, "emotion": x.emotion} for x in part.itertuples()]
        for corpus, part in table.query("corpus != 'mustard'").groupby("corpus")
    }
    # RAVDESS gives its women even numbers.
    sexes = ["men" if int(actor[-2:]) % 2 else "women" for actor in table.query("corpus == 'ravdess'").actor]
    report("RAVDESS", rows["ravdess"], "text,audio", sexes)
    report("CREMA-D", rows["crema-d-audio"], "audio")
    for modalities in ("visual", "audio,visual"):
        report("Javanese", rows["javanese-video"], modalities)
    meld = pd.read_csv(data / "meld-test-audio/labels.csv").to_dict("records")
    meld = [row | {"file": one_codec(data / "meld-test-audio" / row["file"])} for row in meld]
    for modalities in ("text", "text,audio", "audio"):
        report("MELD test audio", meld, modalities)
    television(data, set(table.query("corpus == 'mustard'").speaker))


if __name__ == "__main__":
    {"dev": dev, "test": test}[sys.argv[2]](Path(sys.argv[1]).resolve())
