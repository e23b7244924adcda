import json
import random
import shutil

import numpy as np
import pytest
from conftest import SAMPLE, write
from corpora import corpus
from media import CUES
from safetensors.numpy import load_file

from erc_pipeline import ErcError
from erc_pipeline.model.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("training") / "m.csv")


@pytest.fixture(scope="module")
def trained(pipeline, manifest):
    result = pipeline.train(manifest, preset="light", epochs=3, output=manifest.with_name("model"))
    pipeline._trained = None
    return result


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def test_a_checkpoint_labels_with_the_users_labels_and_no_other_flag(pipeline, trained):
    assert (trained.labels, trained.modalities) == (["Cold", "Flat", "Warm"], ["text"])
    assert {file.suffix for file in trained.folder.iterdir()} == {".json", ".safetensors", ".csv", ".png", ".md"}
    one = pipeline.label(SAMPLE, model=trained.folder).utterances[0]
    assert list(one.probabilities) == trained.labels
    assert one.missing["audio"] == "the model was not trained on audio"


def test_evaluate_scores_new_rows_and_reports_overlap(pipeline, manifest, trained):
    new, test = (pipeline.evaluate(manifest, model=trained.folder, split=split) for split in (None, "test"))
    assert test.accuracy > 0.9
    assert 0 < new.utterances <= test.utterances
    assert new.overlap["scored"] == 0
    assert "left out" in new.notes[0]
    assert "flatters" in pipeline.evaluate(manifest, model=trained.folder, split="train").notes[0]


def test_evaluate_maps_spellings_and_names_the_row_of_one_that_it_cannot(pipeline, tmp_path):
    file = write(tmp_path / "m.csv", "text,emotion\nI am so happy for you!,Happy\nShut up! I hate you!,ANGRY\n")
    result = pipeline.evaluate(file)
    assert (result.accuracy, result.per_class["joy"]["support"]) == (1, 1)
    assert "data:image/png" in result._repr_html_()
    with pytest.raises(ErcError, match="row 4: the label 'smug'"):
        pipeline.evaluate(write(file, file.read_text() + "Ha.,smug"))


def test_a_seed_repeats_a_run_even_after_a_kill(fresh, manifest, trained, tmp_path):
    reports = []

    def kill_after_two(stage, done, total):
        reports.append((stage, done))
        if (stage, done) == ("epochs", 2):
            raise KeyboardInterrupt

    fresh._display.progress = kill_after_two
    with pytest.raises(KeyboardInterrupt):
        fresh.train(manifest, preset="light", epochs=3, output=tmp_path / "model")
    reports.clear()
    fresh.train(manifest, preset="light", epochs=3, output=tmp_path / "model")
    assert reports == [("epochs", 3)]
    assert weights(tmp_path / "model") == weights(trained.folder)
    fresh._display.progress = lambda *_: None
    fresh.train(manifest, preset="light", epochs=3, seed=1, output=tmp_path / "model")
    assert weights(tmp_path / "model") != weights(trained.folder)


def test_the_test_split_takes_no_part_in_training(fresh, manifest, trained, tmp_path):
    altered = write(
        tmp_path / "m.csv", manifest.read_text().replace("Warm,test", "Cold,test").replace("love it.,,test", "x,,test")
    )
    assert fresh.train(altered, preset="light", epochs=3, output=tmp_path / "model").history == trained.history


def test_context_is_learnt_when_only_the_previous_turn_tells_the_label(fresh, tmp_path):
    file = corpus(tmp_path / "m.csv", dialogues=80, previous=True)
    fresh.train(file, preset="light", epochs=40, output=tmp_path / "model")
    assert fresh.evaluate(file, split="test").accuracy >= 0.9


@pytest.fixture
def two_adapters(tmp_path):
    text = '[text]\nextractor = "dialogue"\nmodel = "sentence-transformers/all-MiniLM-L6-v2"\n'
    text += "[adapter]\nlayers = 1\nrank = 2\nepochs = 2\n[[adapter.others]]\nlayers = 2\nrank = 1\nepochs = 1"
    return write(tmp_path / "p.toml", text)


def test_an_adapter_killed_in_mid_run_resumes_to_the_same_weights(fresh, two_adapters, tmp_path):
    file, steps = corpus(tmp_path / "m.csv", dialogues=12), []

    def trained_adapter(folder, kill_at=None):
        def report(stage, done, total):
            if stage == "text adapter":
                steps.append(done)
                if done == kill_at:
                    raise KeyboardInterrupt

        fresh._display.progress = report
        return load_file(fresh.train(file, preset=two_adapters, epochs=2, output=folder).folder / "adapter.safetensors")

    with pytest.raises(KeyboardInterrupt):
        trained_adapter(tmp_path / "resumed", kill_at=3)
    resumed = trained_adapter(tmp_path / "resumed")
    assert steps == [1, 2, 3, 3, 4, 1, 2]  # it was last saved at the end of the first epoch
    np.testing.assert_equal(resumed, trained_adapter(tmp_path / "unbroken"))


def test_an_adapter_is_fitted_shipped_in_the_checkpoint_and_keyed(fresh, two_adapters, tmp_path):
    preset, file = two_adapters, corpus(tmp_path / "m.csv", dialogues=6)
    fresh.extract(file, preset=preset)
    folder = fresh.train(file, preset=preset, epochs=2, output=tmp_path / "model").folder
    adapter = load_file(folder / "adapter.safetensors")
    assert len(adapter) == 12 + 24
    assert all(np.abs(value).max() > 0 for value in adapter.values())
    moved = shutil.move(folder, tmp_path / "moved")
    counts = fresh.label(file, model=moved).stages["text"]
    assert counts.computed > 0  # the test split, which the frozen encoder had cached
    assert counts.cached > 0


@pytest.mark.parametrize("labels", [("joy", "neutral"), ("up", "level")])
def test_training_can_start_from_the_shipped_model(fresh, pipeline, labelled_sample, labels, tmp_path):
    rows = [
        f"{SAMPLE},{c.start},{c.end},{c.speaker},{c.text.replace(',', '')},{labels[i % 2]}" for i, c in enumerate(CUES)
    ]
    file = write(tmp_path / "m.csv", "\n".join(["file,start,end,speaker,text,emotion", *rows]))
    result = fresh.train(file, init="default", epochs=1, output=tmp_path / "model")
    assert result.labels == (labelled_sample.labels if "joy" in labels else sorted(labels))
    assert result.modalities == fresh.label(SAMPLE).utterances[0].modalities == ["text", "audio", "visual"]


def test_folds_hold_out_every_labelled_dialogue_once(fresh, manifest, tmp_path):
    result = fresh.train(manifest, preset="light", epochs=1, folds=3, output=tmp_path / "model")
    rows = sum(line.endswith("train") and ",," not in line for line in manifest.read_text().splitlines())
    assert len(result.folds) == 3
    assert sum(np.sum(fold["confusion"]) for fold in result.folds) == rows


def test_ablation_finds_the_modality_that_holds_the_answer(fresh, tmp_path):
    rng = random.Random(0)
    labels = [rng.choice("ab") for _ in range(120)]
    rows = [f"u{n},{n // 4},Hello.,{label},{'test' if n >= 80 else 'train'}" for n, label in enumerate(labels)]
    write(
        tmp_path / "own.csv",
        "name,x,y\n" + "\n".join(f"u{n}.wav,{int(x == 'a')},{n % 3}" for n, x in enumerate(labels)),
    )
    table = 'extractor = "table"\nkey = "name"\nfiles = { all = "own.csv" }'
    preset = write(
        tmp_path / "p.toml",
        f'based_on = "light"\n[audio]\n{table}\n[model]\nhidden = 16\n[training]\nlearning_rate = 0.01',
    )
    file = write(tmp_path / "m.csv", "\n".join(["id,dialogue,text,emotion,split", *rows]))
    found = {row["variant"]: row for row in fresh.ablate(file, preset=preset, seeds=2, epochs=2).rows}
    assert len(found) == 9
    assert found["audio"]["accuracy"]["mean"] > 0.9 > 0.75 > found["text"]["accuracy"]["mean"]
    assert 0 <= found["text"]["p_value"] < 0.5


def test_a_damaged_or_newer_checkpoint_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "model")
    write(folder / "weights.safetensors", weights(folder)[:-1] + b"x")
    with pytest.raises(ErcError, match=r"weights\.safetensors: damaged"):
        Checkpoint.load(folder)
    write(folder / "checkpoint.json", json.dumps({"format": 99}))
    with pytest.raises(ErcError, match="newer erc-pipeline"):
        Checkpoint.load(folder)


def test_a_folder_of_the_users_is_not_written_to(fresh, manifest):
    with pytest.raises(ErcError, match="did not write"):
        fresh.train(manifest, preset="light", output=manifest.parent)
