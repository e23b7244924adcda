import json
import os
import pickle

import numpy as np
import pyarrow.parquet
import pytest
from conftest import write
from corpora import iemocap, meld  # noqa: F401
from media import CUES

from erc_pipeline import ErcError
from erc_pipeline.config.presets import load_preset
from erc_pipeline.extractors.base import Turn
from erc_pipeline.inputs.corpora.meld import CLIP_FOLDERS
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.outputs.features import LAYOUTS


def test_meld_loses_no_row_and_masks_just_the_damage(pipeline, meld, tmp_path):
    result = pipeline.export(meld, preset="light", output=tmp_path / "a.npz")
    found = np.load(tmp_path / "a.npz", allow_pickle=False)
    assert [os.path.relpath(failure.file, meld) for failure in result.failures] == ["train_splits/dia0_utt2.mp4"]
    assert found["words"].tolist() == [f"It’s {split} {n}." for split in CLIP_FOLDERS for n in (0, 2, 10)]
    assert found["split"].tolist() == [split for split in CLIP_FOLDERS for _ in range(3)]
    assert len(set(found["dialogue"])) == 3
    whole, text = [True] * 3, [True, False, False]
    assert found["present"].tolist() == [whole, text, text, whole, text, text, whole, whole, text]
    assert all(CLIP_FOLDERS[split] in file for split, file in zip(found["split"], found["file"], strict=True) if file)
    assert "final_videos_test" in found["file"][7]
    assert not found["audio"][1].any()
    assert found["audio"].shape[1] == len(found["audio_names"]) == 88
    assert json.loads(found["record"].item())["extractors"]["text"]["revision"]


def test_check_lists_what_is_wrong_and_what_is_cached(fresh, meld):
    before = fresh.check(meld, preset="light")
    assert before.splits["dev"] == {"dialogues": 1, "utterances": 3, "labels": {"joy": 3}}
    assert (len(before.problems["missing clip"]), len(before.problems["clip far too long"])) == (3, 1)
    assert before.shared_speakers["train and test"] == ["A0"]
    assert len(before.failures) == 1
    fresh.extract(meld, preset="light", modalities="text")
    assert before.stages["text"] == {"to_compute": 9, "cached": 0}
    assert fresh.check(meld, preset="light").stages["text"] == {"to_compute": 0, "cached": 9}


def test_the_real_meld_tables(data):
    corpus = read_inputs([data / "meld"])
    counts = [sum(len(d.utterances) for d in corpus.dialogues if d.split == split) for split in CLIP_FOLDERS]
    assert counts == [9989, 1109, 2610]
    old = read_inputs([data / "meld-old-punctuation/dev_sent_emo.csv"]).utterances()
    new = read_inputs([data / "meld/dev_sent_emo.csv"]).utterances()
    assert [one.text for one in old] == [one.text for one in new]


def test_iemocap_gives_each_speaker_their_half_of_the_video(iemocap):
    dialogues = read_inputs([iemocap]).dialogues
    assert [dialogue.split for dialogue in dialogues] == ["train", "train", "test"]
    halves = [[(one.speaker[-1], one.video.region[0]) for one in d.utterances[:2]] for d in dialogues[:2]]
    assert halves == [[("F", 0), ("M", 0.5)], [("M", 0), ("F", 0.5)]]


def test_iemocap_goes_through_extract_train_and_evaluate_with_the_papers_extractors(fresh, iemocap, tmp_path):
    assert fresh.extract(iemocap, preset="paper-iemocap").stages["audio"].computed == 12
    trained = fresh.train(iemocap, preset="paper-iemocap", epochs=2, output=tmp_path / "model")
    assert trained.labels == ["hap", "sad", "neu", "ang", "exc", "fru"]
    assert "6 to train on and 3 to test; the paper's Table 1 has 5,810" in trained.notes[0]
    assert fresh.evaluate(iemocap, split="test").utterances == 3
    result = fresh.export(iemocap, preset="paper-iemocap-4", output=tmp_path / "a.parquet")
    assert (result.utterances, result.sizes) == (6, {"text": 768, "audio": 100, "visual": 512})
    table = pyarrow.parquet.read_table(tmp_path / "a.parquet")
    assert table["present"].to_pylist() == [[True] * 3] * 6
    assert json.loads(table.schema.metadata[b"erc_pipeline"])["format"] == 1


@pytest.mark.parametrize(("layout", "fields"), list(zip(LAYOUTS, (9, 9, 9, 9, 9, 12), strict=True)))
def test_each_pickle_layout_reads_back(pipeline, iemocap, tmp_path, layout, fields):
    pipeline.export(iemocap, preset="light", layout=layout, output=tmp_path / "a.pkl")
    loaded = pickle.loads((tmp_path / "a.pkl").read_bytes())
    assert len(loaded) == fields
    assert loaded[2]["Ses01F_impro01"] == [2, 5, 0]
    [*_, test] = read_inputs([tmp_path / "a.pkl"]).dialogues
    assert (test.split, len(test.utterances[0].given["audio"])) == ("test", 88)
    assert ("visual" in test.utterances[0].given) == (layout != "dialoguernn-meld")


def test_a_shared_feature_file_trains_and_its_model_refuses_other_features(fresh, pipeline, iemocap, tmp_path):
    file = pipeline.export(iemocap, preset="light", output=tmp_path / "a.pkl").file
    assert fresh.train(file, preset="paper-meld", epochs=1, output=tmp_path / "model").modalities[2] == "visual"
    assert fresh.evaluate(file, split="test").utterances == 3
    with pytest.raises(ErcError, match="vectors of a feature file"):
        fresh.label(iemocap)
    with pytest.raises(ErcError, match="a feature file holds others"):
        pipeline.label(file)


def test_a_pickle_never_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    [failure] = read_inputs([write(tmp_path / "a.pkl", pickle.dumps(Trap()))]).failures
    assert "mkdir" in failure.reason
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("preset", ["default", "light", "paper-iemocap"])
def test_all_of_a_very_long_utterance_is_used(pipeline, preset):
    extractor = load_preset(preset).extractors["text"].pinned()
    texts = ["Well, " * 280 + ending for ending in ("I love it.", "I hate it.")]
    first, second = extractor.embed([[Turn(0, text)] for text in texts], pipeline._engine.runtime)
    assert np.abs(first - second).max() > 1e-3


def test_another_package_adds_an_extractor_by_entry_point(fresh, sample, tmp_path, monkeypatch):
    source = (
        "import numpy as np\nfrom erc_pipeline.extractors.base import TextExtractor\n"
        "class Length(TextExtractor):\n"
        "    def embed(self, dialogues, runtime):\n"
        "        return [np.array([[len(turn.text)] for turn in turns], np.float32) for turns in dialogues]\n"
    )
    write(tmp_path / "site/lengths.py", source)
    write(tmp_path / "site/lengths-1.dist-info/METADATA", "Name: lengths\nVersion: 1")
    write(tmp_path / "site/lengths-1.dist-info/entry_points.txt", "[erc_pipeline.extractors]\nlength = lengths:Length")
    monkeypatch.syspath_prepend(tmp_path / "site")
    fresh.export(sample, preset=write(tmp_path / "p.toml", '[text]\nextractor = "length"'), output=tmp_path / "a.npz")
    assert np.load(tmp_path / "a.npz")["text"][:, 0].tolist() == [len(cue.text) for cue in CUES]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[text", "not valid TOML"),
        ('based_on = "light"\n[training]\nepoch = 3', "training.epoch: there is no such setting"),
        ('[audio]\nextractor = "os:system"', "no extractor 'os:system'"),
        ('[audio]\nextractor = "opensmile"\nfeature_set = "mine.conf"', "audio.feature_set"),
        ('[text]\nextractor = "opensmile"', "does not read text"),
    ],
)
def test_a_bad_preset_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ErcError, match=f"p.toml: .*{cause}"):
        load_preset(write(tmp_path / "p.toml", text))
