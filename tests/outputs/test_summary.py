"""The table and the figure of a paper."""

from dataclasses import replace
from xml.etree import ElementTree

import matplotlib.image
import pytest
from conftest import HOSTILE, table, with_rows

from erc_pipeline import ErcError


def summary(result, file, **options):
    result.save(file, "summary", **options)
    return table(file)


def test_time_bins_hold_each_utterance_once_with_the_studys_columns(labelled_sample, tmp_path):
    result = with_rows(
        labelled_sample,
        start=[0, 5, 9.9, 10, 30, None],
        end=[1, 6, 12, 11, 31, None],
        emotion=["joy", "joy", "anger", "joy", "joy", None],
        annotation=["Calm", None, "tense", None, "calm", None],
        valence=[0.5, None, -0.1, 0.2, 1, None],
        arousal=[None] * 6,
        language=[None, "de", "en", "de", "fr", "de"],
        modalities=[["text"], ["text"], ["text", "audio"], ["audio"], ["text"], []],
        extra=[{"condition": "stress", "role": "AB"[n % 2], "trial": str(n), "note": "x" * (n == 0)} for n in range(6)],
    )
    rows = summary(result, tmp_path / "s.csv", every=10)
    assert [(row["speaker"][-1], row["start"], row["end"], row["utterances"]) for row in rows] == [
        ("A", "0.0", "10.0", "2"),
        ("A", "30.0", "40.0", "1"),
        ("B", "", "", "1"),
        ("B", "0.0", "10.0", "1"),
        ("B", "10.0", "20.0", "1"),
    ]
    expected = {"share_anger": "0.5", "mean_valence": "0.2", "mean_arousal": "", "with_text": "2", "with_audio": "1"}
    expected |= {"language_en": "2", "language_de": "0", "coded": "2", "coded_share_calm": "0.5", "seconds": "3.1"}
    assert expected.items() <= rows[0].items()
    assert [(row["condition"], row["role"]) for row in rows] == [("stress", name) for name in "AABBB"]
    assert not {"trial", "note"} & rows[0].keys()
    assert "start" not in summary(result, tmp_path / "s.csv")[0]


def test_a_bin_starts_where_its_decimal_says(labelled_sample, tmp_path):
    rows = summary(with_rows(labelled_sample, start=[0.3] * 6), tmp_path / "s.csv", every=0.1)
    assert (rows[0]["start"], rows[0]["end"]) == ("0.3", "0.4")


@pytest.mark.parametrize("every", [0, -5, float("nan"), float("inf")])
def test_a_bin_needs_a_length(labelled_sample, tmp_path, every):
    with pytest.raises(ErcError, match="above 0"):
        summary(labelled_sample, tmp_path / "s.csv", every=every)


def texts(file):
    return [node.text for node in ElementTree.parse(file).iter("{http://www.w3.org/2000/svg}text")]


def test_the_figure_has_a_lane_for_each_speaker_and_only_the_curves_that_exist(labelled_sample, tmp_path):
    result = with_rows(
        labelled_sample,
        speaker=[HOSTILE[0], "$a^$"] * 3,
        annotation=["<calm>", *[None] * 5],
        valence=[0.5, None, -1, 0, 1, 0],
        arousal=[None] * 6,
    )
    result.save(tmp_path / "t.svg")
    assert {HOSTILE[0], "$a^$", "<calm>", "valence", "Time (s)"} <= set(texts(tmp_path / "t.svg"))
    assert "arousal" not in texts(tmp_path / "t.svg")
    result.save(tmp_path / "t.png")
    assert matplotlib.image.imread(tmp_path / "t.png").shape[1] == 7 * 300


def test_dialogues_with_no_times_or_no_speech_get_a_figure_too(labelled_sample, tmp_path):
    [untimed] = with_rows(labelled_sample, start=[None] * 6, end=[None] * 6).dialogues
    replace(labelled_sample, dialogues=[untimed, replace(untimed, id="silent", utterances=[])]).save(
        tmp_path / "f", "svg"
    )
    assert "Utterance" in texts(tmp_path / "f/dialogue.svg")
    assert "No speech" in texts(tmp_path / "f/silent.svg")
