"""Coding in ELAN and Praat, on the tiers that we write."""

import pytest
from conftest import with_rows
from praatio import textgrid
from pympi import Eaf

from erc_pipeline.inputs.reading import read_inputs

MODELS = ["neutral", "surprise", "joy", "joy", "sadness", "neutral"]


@pytest.fixture
def result(labelled_sample):
    return with_rows(labelled_sample, emotion=MODELS)


def codes(file):
    return [row.emotion for row in read_inputs([file]).utterances()]


def code(file, result, *labels):
    """Type over the first speaker's labels. None leaves one as it is."""
    spans = zip(result.utterances[::2], labels, strict=True)
    typed = [(row.start, row.end, label) for row, label in spans if label is not None]
    if file.suffix == ".eaf":
        document = Eaf(str(file))
        for start, end, label in typed:
            document.remove_ref_annotation("Speaker A emotion", round(500 * (start + end)))
            document.add_ref_annotation("Speaker A emotion", "Speaker A", round(500 * (start + end)), label)
        document.to_file(str(file))
    else:
        grid = textgrid.openTextgrid(str(file), False)
        for entry in typed:
            grid.getTier("Speaker A emotion").insertEntry(entry, "replace", "silence")
        grid.save(str(file), "short_textgrid", True)


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_only_what_a_person_typed_comes_back(result, pipeline, tmp_path, suffix):
    anna, ben = (tmp_path / f"{name}{suffix}" for name in ("anna", "ben"))
    result.save(anna)
    assert codes(anna) == [None] * 6
    code(anna, result, "anger", "joy!", None)
    assert codes(anna) == ["anger", None, "joy", None, None, None]

    coded = with_rows(result, annotation=codes(anna))
    coded.save(ben)
    assert codes(ben) == codes(anna)
    coded.save(ben, blind=True)
    assert not any(label in ben.read_text("utf-8") for label in ("anger", "joy", "surprise"))
    code(ben, result, "neutral", "joy", "sadness")
    assert codes(ben) == ["neutral", None, "joy", None, "sadness", None]

    result.save(tmp_path / "labels.csv")
    agreement = pipeline.agree(anna, ben, tmp_path / "labels.csv")
    assert (agreement.rows, [pair["agreement"] for pair in agreement.against_model]) == (2, [0.5, 1])


def test_moved_and_joined_boundaries_make_no_model_label_a_persons(result, tmp_path):
    result.save(file := tmp_path / "a.TextGrid")
    grid = textgrid.openTextgrid(str(file), False)
    (start, _, _), (second, _, _), (_, end, _) = grid.getTier("Speaker A emotion").entries
    moved = [(start, start + 0.2, "neutral"), (second, end, "joysadness")]
    grid.replaceTier("Speaker A emotion", grid.getTier("Speaker A emotion").new(entries=moved))
    grid.save(str(file), "long_textgrid", True)
    assert codes(file) == [None] * 6


def test_without_the_models_tier_no_label_is_taken_for_a_persons(result, tmp_path):
    result.save(file := tmp_path / "a.TextGrid")
    grid = textgrid.openTextgrid(str(file), False)
    grid.removeTier("Speaker A model")
    grid.save(str(file), "long_textgrid", True)
    assert codes(file) == [None] * 6
