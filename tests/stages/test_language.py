"""Each dialogue goes to a model that reads its languages."""

import re

import pytest
from conftest import write

ENGLISH = ["Did the parcel arrive?", "Hi Joey.", "No-ho-ho!", "I am so happy for you!"]
GERMAN = ["Ist das Paket angekommen?", "Nein.", "Das macht mich so traurig.", "Ich freue mich so für dich!"]


def rows(lines, dialogue="talk", **columns):
    return [{"dialogue": dialogue, "speaker": "AB"[n % 2], "text": text} | columns for n, text in enumerate(lines)]


def readers(utterances):
    return [utterance.model and utterance.model.partition("@")[0] for utterance in utterances]


def test_each_dialogue_is_read_by_its_model_whatever_else_is_in_the_corpus(pipeline):
    together = pipeline.label(rows(GERMAN, "de") + rows(ENGLISH, "en")).utterances
    assert readers(together) == ["multilingual"] * 4 + ["default"] * 4
    assert all(re.fullmatch(r"\w+@[\d.]+\+[0-9a-f]{8}", utterance.model) for utterance in together)
    assert [utterance.language for utterance in together[:4]] == ["de"] * 4
    assert [utterance.emotion for utterance in together[2:4]] == ["sadness", "joy"]
    assert together[2].valence < -0.2 and together[3].valence > 0.2
    for found, alone in zip(together[4:], pipeline.label(rows(ENGLISH)).utterances, strict=True):
        assert found.probabilities == pytest.approx(alone.probabilities, abs=1e-4)


def test_a_dialogue_that_mixes_languages_is_read_whole(pipeline):
    lines = [
        "What did you think of the film that we saw last night?",
        "我非常喜欢，太开心了！",
        "Really? And the ending?",
    ]
    found = pipeline.label(rows(lines)).utterances
    assert [utterance.language for utterance in found] == ["en", "zh", "en"]
    assert (readers(found), found[1].emotion) == (["multilingual"] * 3, "joy")


@pytest.mark.parametrize("text", ["Estoy muy triste esta noche", "Мне так грустно", "मैं बहुत दुखी हूँ"])
def test_one_short_post_is_enough(pipeline, text):
    [found] = pipeline.label(rows([text])).utterances
    assert (readers([found]), found.emotion) == (["multilingual"], "sadness")


@pytest.mark.parametrize("name", ["DE", "de-AT", "ger", "German"])
def test_a_language_may_be_named_in_any_way(pipeline, name):
    assert {row.language for row in pipeline.label(rows(GERMAN, text_language=name)).utterances} == {"de"}


def test_a_language_that_no_encoder_knows_is_masked_with_the_reason(pipeline):
    [found] = pipeline.label(rows(["Inú mi dùn púpọ̀ láti rí ọ lónìí, ọ̀rẹ́ mi àtàtà."])).utterances
    assert (found.emotion, found.valence, found.model) == (None, None, None)
    assert found.missing["text"] == "the language is 'yo', which the text model does not read"


def test_saved_labels_read_back_without_the_models_columns(pipeline, tmp_path):
    first = pipeline.label(rows(GERMAN))
    first.save(tmp_path / "labels.csv")
    again = pipeline.label(tmp_path / "labels.csv").utterances
    assert [(row.extra, row.valence) for row in again] == [({}, row.valence) for row in first.utterances]


def test_a_fine_tune_on_another_language_starts_from_the_model_that_reads_it(fresh, tmp_path):
    labelled = zip(GERMAN, ["neutral", "neutral", "sadness", "joy"], strict=True)
    file = write(tmp_path / "m.csv", "\n".join(["text,emotion", *map(",".join, labelled)]))
    fresh.train(file, init="default", epochs=1, output=tmp_path / "mine")
    found = fresh.label(file).utterances
    assert (readers(found), found[3].emotion) == (["mine"] * 4, "joy")
