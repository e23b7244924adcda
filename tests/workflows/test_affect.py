"""Valence and arousal: learnt from ratings, given by `label` and scored by `evaluate`."""

import numpy as np
import pandas as pd
import pytest
from conftest import cli, write
from corpora import LINES, corpus, iemocap  # noqa: F401

from erc_pipeline import ErcError
from erc_pipeline.inputs.ratings import scale_of
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.model.metrics import agreement_of_ratings

VALENCE = {text: rating for kind, rating in {"Warm": 9, "Cold": 1, "Flat": 5}.items() for text in LINES[kind]}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    table = pd.read_csv(corpus(tmp_path_factory.mktemp("rated") / "m.csv"))
    return table.assign(Valence=table.text.map(VALENCE))


@pytest.fixture(scope="module")
def model(pipeline, rows, tmp_path_factory):
    result = pipeline.train(rows, preset="light", epochs=2, output=tmp_path_factory.mktemp("rated") / "model")
    pipeline._trained = None
    return result.folder


def test_a_rated_dimension_is_learnt_and_the_other_is_null(pipeline, rows, model):
    table = pipeline.label(rows[rows.split == "test"], model=model).to_pandas()
    np.testing.assert_allclose(table.predicted_valence, (table.Valence.astype(int) - 5) / 4, atol=0.15)
    assert table.predicted_arousal.isna().all()


def test_a_fine_tune_adds_a_dimension_and_keeps_the_other(pipeline, rows, model, tmp_path):
    excited = rows.drop(columns="Valence").assign(arousal=np.where(rows.Valence == 5, 0, 100))
    tuned = pipeline.train(excited, init=model, epochs=1, output=tmp_path / "tuned").folder
    pipeline._trained = None
    scores = pipeline.evaluate(excited.assign(valence=rows.Valence), model=tuned, split="test").affect
    assert min(scores["valence"]["concordance"], scores["arousal"]["concordance"]) > 0.9


def test_ratings_without_labels_are_scored(rows, model, tmp_path):
    rows.drop(columns="emotion").assign(Valence=10 - rows.Valence).to_csv(file := tmp_path / "m.csv", index=False)
    done = cli("evaluate", file, "--model", model, "--split", "test")
    [line] = [line for line in done.stdout.splitlines() if line.startswith("Valence: correlation")]
    assert float(line.split()[2]) < -0.9 and "Accuracy" not in done.stdout


def test_a_rating_that_is_no_number_is_refused_where_it_is_needed(pipeline, model, tmp_path):
    file = write(tmp_path / "m.csv", "text,valence\nGo away.,1\nHow lovely.,high\nIt is Monday.,NA\n")
    assert len(pipeline.label(file, model=model).utterances) == 3
    with pytest.raises(ErcError, match="row 3: the valence 'high' is not a number"):
        pipeline.evaluate(file, model=model)


def test_iemocap_has_ratings(iemocap):
    assert {row.rated for row in read_inputs([iemocap], None, None).utterances() if row.emotion} == {(-0.25, -0.25)}


@pytest.mark.parametrize(
    ("values", "scale"), [([-0.4, 0.2], (-1, 1)), ([2, 8], (1, 9)), ([-2.3, 1], (-3, 3)), ([150, 900], (150, 900))]
)
def test_the_scale_is_the_narrowest_customary_one(values, scale):
    assert scale_of(values) == scale


def test_concordance_counts_a_shift_and_correlation_does_not():
    scores = agreement_of_ratings(np.array([0.0, 2.0]), np.array([-1.0, 1.0]))
    assert (scores["correlation"], scores["concordance"]) == pytest.approx((1, 2 / 3))
