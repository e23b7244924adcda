"""`train --init` learns what the labels show, and otherwise does no harm."""

import json
import random
from collections import Counter

import pandas as pd
import pytest
from conftest import SAMPLE, assert_same_labels, write
from corpora import corpus
from media import CUES

THINGS = ["train", "letter", "doctor", "parcel", "bus", "plumber", "bill", "taxi", "teacher", "ferry"]


def sample_manifest(file, labels):
    rows = [(SAMPLE, *cue[:4], label) for cue, label in zip(CUES, labels, strict=True)]
    pd.DataFrame(rows, columns=["file", "start", "end", "speaker", "text", "emotion"]).to_csv(file, index=False)
    return file


@pytest.fixture
def trainer(pipeline):
    yield pipeline
    pipeline._trained = None


@pytest.mark.parametrize(
    "labels",
    [
        ["neutral", "surprise", "joy", "joy", "sadness", "neutral"],
        ["joy", "joy", "surprise", "Happy", "SAD", "anger"],
    ],
    ids=["agreeing", "disagreeing, in other spellings"],
)
def test_a_few_labels_leave_the_models_answers_as_they_were(trainer, labelled_sample, labels, tmp_path):
    result = trainer.train(sample_manifest(tmp_path / "m.csv", labels), init="default", output=tmp_path / "model")
    assert result.labels == labelled_sample.labels
    assert_same_labels(trainer.label(SAMPLE), labelled_sample)
    assert "unchanged" in result.notes[-1]


def test_a_long_dialogue_is_still_read_in_the_starting_models_windows(trainer, tmp_path):
    rows = [f"The {thing} comes.,neutral" for thing in THINGS * 4]
    before = trainer.label(file := write(tmp_path / "m.csv", "\n".join(["text,emotion", *rows])))
    trainer.train(file, init="default", output=tmp_path / "model")
    assert_same_labels(trainer.label(file), before)


def test_a_habit_that_many_labels_show_is_learnt(trainer, tmp_path):
    def lines(things, times):
        said = [(f"The {thing} comes at {time}.", "fear") for thing in things for time in times]
        said += [(f"I love this {thing} so much!", "joy") for thing in things]
        rows = [f"{number},{text},{label}" for number, (text, label) in enumerate(said)]
        return "\n".join(["dialogue,text,emotion", *rows])

    other = write(tmp_path / "other.csv", lines(["coach", "nurse"], ["six", "ten"]))
    assert trainer.evaluate(other).per_class["fear"]["recall"] == 0
    trainer.train(
        write(tmp_path / "m.csv", lines(THINGS, ["noon", "five", "two"])), init="default", output=tmp_path / "m"
    )
    assert trainer.evaluate(other).accuracy == 1


@pytest.mark.parametrize("keep_the_rest", [True, False])
def test_labelling_only_its_errors_does_not_teach_it_to_be_wrong(trainer, tmp_path, keep_the_rest):
    said = [f"The {thing} comes at {time}." for thing in THINGS for time in range(1, 21)]
    rows = [
        f"{n},{text},{'' if n % 3 else ['sadness', 'fear'][n % 2]}"
        for n, text in enumerate(said)
        if keep_the_rest or not n % 3
    ]
    file = write(tmp_path / "m.csv", "\n".join(["dialogue,text,emotion", *rows]))
    trainer.train(file, init="default", output=tmp_path / "model")
    assert Counter(row.emotion for row in trainer.label(file).utterances)["neutral"] > 0.9 * len(rows)


@pytest.mark.parametrize("labelled", ["20 rows", "60 rows", "only the errors"])
def test_true_labels_do_not_make_the_shipped_model_worse(trainer, data, tmp_path, labelled):
    table = pd.read_csv(data / "meld/dev_sent_emo.csv").rename(columns={"Dialogue_ID": "dialogue", "Utterance": "text"})
    table = table[["dialogue", "Speaker", "text", "Emotion"]]
    mine, others = table[table.dialogue < 12], table[table.dialogue.between(12, 30)]
    others.to_csv(tmp_path / "others.csv", index=False)
    mine.to_csv(tmp_path / "mine.csv", index=False)
    wrong = mine.Emotion != [row.emotion for row in trainer.label(tmp_path / "mine.csv").utterances]
    kept = mine.Emotion[wrong] if labelled == "only the errors" else mine.Emotion.head(int(labelled[:2]))
    mine.assign(Emotion=kept).to_csv(tmp_path / "mine.csv", index=False)
    before = trainer.evaluate(tmp_path / "others.csv", split="all")
    trainer.train(tmp_path / "mine.csv", init="default", output=tmp_path / "model")
    after = trainer.evaluate(tmp_path / "others.csv", split="all")
    assert after.weighted_f1 > before.weighted_f1 - 0.01
    assert after.calibration_error < before.calibration_error + 0.02


def test_new_labels_are_learnt_from_every_row_and_scored_beside_baselines(trainer, tmp_path):
    lines = {"none": "The {} comes at six.", "warm": "I love this {} so much!", "cold": "I hate this awful {}!"}

    def manifest(name, things):
        said = [(lines[label].format(thing), label) for thing in things for label in ("none", "warm", "none", "cold")]
        rows = [f"{number // 30},{text},{label}" for number, (text, label) in enumerate(said)]
        return write(tmp_path / name, "\n".join(["dialogue,text,emotion", *rows]))

    mine, other = manifest("mine.csv", THINGS), manifest("other.csv", ["coach", "nurse"])
    before = trainer.label(other)
    result = trainer.train(mine, init="default", output=tmp_path / "model")
    assert (result.labels, result.scored_on) == (["cold", "none", "warm"], "cross-validation")
    assert [scores["support"] for scores in result.dev["per_class"].values()] == [10, 20, 10]
    assert (result.baselines["majority"]["accuracy"], result.baselines["majority"]["kappa"]) == (0.5, 0)
    assert result.dev["macro_f1"] >= result.baselines["start"]["macro_f1"] > result.baselines["majority"]["macro_f1"]
    assert trainer.evaluate(other).accuracy == 1
    assert trainer.evaluate(mine, split="all").overlap["trained_on"] == 40
    assert [row.valence for row in trainer.label(other).utterances] == pytest.approx(
        [row.valence for row in before.utterances], abs=1e-3
    )


def test_new_labels_that_mean_nothing_give_a_model_that_says_so(trainer, tmp_path):
    rng = random.Random(0)
    rows = [f"{n},The {thing} comes at {n}.,{rng.choice('aab')}" for n in range(6) for thing in THINGS]
    result = trainer.train(
        file := write(tmp_path / "m.csv", "\n".join(["dialogue,text,emotion", *rows])),
        init="default",
        output=tmp_path / "model",
    )
    assert result.dev["kappa"] < 0.3
    assert max(row.confidence for row in trainer.label(file).utterances) < 0.9


def test_a_large_corpus_trains_the_whole_network_and_a_seen_one_changes_nothing(trainer, tmp_path):
    first = corpus(tmp_path / "first.csv")
    start = trainer.train(first, preset="light", epochs=2, output=tmp_path / "start").folder
    assert "trained on" in trainer.train(first, init=start, output=tmp_path / "again").notes[0]
    assert_same_labels(trainer.label(first), trainer.label(first, model=start))
    # Only the turn before tells these labels, and a linear correction cannot see it.
    second = corpus(tmp_path / "second.csv", dialogues=250, previous=True, seed=1)
    write(second, second.read_text().replace(",test", ",dev"))
    assert len(trainer.train(second, init=start, epochs=6, output=tmp_path / "model").history) == 6
    assert trainer.evaluate(second, split="dev").accuracy > 0.8


def test_spellings_of_one_emotion_are_one_class(trainer, tmp_path):
    file = write(tmp_path / "m.csv", "text,emotion\nYay.,joy\nGreat.,Happy\nHm.,bored\nGood.,joy\nOh.,bored\n")
    assert trainer.train(file, preset="light", epochs=1, output=tmp_path / "model").labels == ["bored", "joy"]


def test_a_presets_classes_take_every_spelling(trainer, tmp_path):
    rows = [f"{n // 4},Line {n}.,{['angry', 'happy', 'sad', 'neutral', 'smug'][n % 5]}" for n in range(20)]
    file = write(tmp_path / "m.csv", "\n".join(["dialogue,text,emotion", *rows]))
    rules = 'based_on = "light"\n[corpus]\nlabels = ["hap", "sad", "neu", "ang"]\ndrop_other_labels = true'
    trainer.train(file, preset=write(tmp_path / "p.toml", rules), epochs=1, output=tmp_path / "model")
    result = trainer.evaluate(file, split="all")
    assert [scores["support"] for scores in result.per_class.values()] == [4] * 4
    assert "dropped: smug (4)" in result.notes[0]


def test_a_checkpoint_records_the_settings_that_were_used(trainer, tmp_path):
    preset = write(tmp_path / "p.toml", 'based_on = "light"\n[training]\ntext_noise = 1\nflattened = 0.5')
    noisy = trainer.train(corpus(tmp_path / "m.csv"), preset=preset, epochs=2, output=tmp_path / "noisy")
    used = json.loads((noisy.folder / "checkpoint.json").read_text())["preset"]["training"]
    assert (used["epochs"], used["text_noise"], used["flattened"]) == (2, 1, 0.5)
    assert (
        trainer.train(tmp_path / "m.csv", preset="light", epochs=2, output=tmp_path / "plain").history != noisy.history
    )


@pytest.mark.parametrize("modalities", ["text", "text,visual"])
def test_a_fine_tune_on_some_modalities_starts_from_the_models_answers_for_those(fresh, tmp_path, modalities):
    start = fresh.label(SAMPLE, modalities=modalities).utterances
    rows = [{"file": SAMPLE, "start": x.start, "end": x.end, "text": x.text, "emotion": x.emotion} for x in start]
    fresh.train(rows, init="default", modalities=modalities, output=tmp_path / "mine")
    for found, expected in zip(fresh.label(SAMPLE, model=tmp_path / "mine").utterances, start, strict=True):
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-4)
        assert found.arousal == pytest.approx(expected.arousal, abs=1e-3)
