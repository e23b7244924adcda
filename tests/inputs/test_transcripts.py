import json

import pytest
from conftest import write

from erc_pipeline.core.errors import FileError
from erc_pipeline.inputs.transcripts.reading import read_transcript

SRT = "1\n00:00:01,000 --> 00:00:02,500\nZoë: It’s café time.\n\n2\n00:00:03,000 --> 00:00:04,000\nBo: NA\n"
EXPECTED = [(1.0, 2.5, "Zoë", "It’s café time."), (3.0, 4.0, "Bo", "NA")]


def read(folder, name, text):
    return [cue[:4] for cue in read_transcript(write(folder / name, text))]


def said(folder, *cues):
    blocks = [f"00:{2 * index:02}.000 --> 00:{2 * index + 2:02}.000\n{cue}" for index, cue in enumerate(cues)]
    return [cue[2:] for cue in read(folder, "a.vtt", "\n\n".join(["WEBVTT", *blocks]))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_make_no_difference(tmp_path, encoding, newline):
    assert read(tmp_path, "a.SRT", SRT.replace("\n", newline).encode(encoding)) == EXPECTED


def test_other_formats_give_the_same_cues(tmp_path):
    segments = [dict(zip(("start", "end", "speaker", "text"), cue, strict=True)) for cue in EXPECTED]
    ass = (
        "[Script Info]\nScriptType: v4.00+\n[Events]\n"
        "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
        "Dialogue: 0,0:00:03.00,0:00:04.00,Default,Bo,0,0,0,,NA\n"
        "Comment: 0,0:00:00.00,0:00:09.00,Default,,0,0,0,,to do\n"
        "Dialogue: 0,0:00:01.00,0:00:02.50,Default,Zoë,0,0,0,,{\\i1}It’s\\Ncafé time.{\\i0}\n"
    )
    teams = (
        "WEBVTT\n\nNOTE made\nby a program\n\n8f-1\n00:01.000 --> 00:02.500\n<v Zoë>It’s\ncafé time.</v>\n\n"
        "NOTE aside\n\n8f-2\n00:03.000 --> 00:04.000\n<v Bo>NA</v>\n"
    )
    assert read(tmp_path, "a.json", json.dumps({"segments": segments})) == EXPECTED
    assert read(tmp_path, "a.stm", ";; x\nf 1 Zoë 1 2.5 <o,f0,female> It’s café time.\nf 1 Bo 3 4 NA") == EXPECTED
    assert read(tmp_path, "a.ass", ass) == EXPECTED
    assert read(tmp_path, "a.vtt", teams) == EXPECTED
    assert read(tmp_path, "a.txt", "Zoë: It’s café time.\n\nBo:\nNA") == [(None, None, *x[2:]) for x in EXPECTED]


def test_markup_and_sounds_are_removed_and_words_are_not(tmp_path):
    cues = ["<i>Tom &amp; I</i> [laughs] left.", "[door slams]", "♪ ♪", "1 < 2 (I think) <script>x</script>."]
    assert said(tmp_path, *cues) == [(None, "Tom & I left."), (None, "1 < 2 (I think) <script>x</script>.")]


def test_a_colon_does_not_make_a_speaker(tmp_path):
    cues = ["Ana: Hi.", "Note: this is late.", "Here is the thing: no.", "At 10:30 then.", "[SPEAKER_01]: Fine."]
    assert [speaker for speaker, _ in said(tmp_path, *cues)] == ["Ana", None, None, None, "SPEAKER_01"]


def test_dashes_split_a_cue_between_two_speakers(tmp_path):
    cues = read(tmp_path, "a.srt", "1\n00:00:00,000 --> 00:00:02,000\n- Who's there?\n- Only myself.\n")
    assert cues == [(0, 1, None, "Who's there?"), (1, 2, None, "Only myself.")]


def test_a_sentence_that_runs_on_keeps_its_speaker_and_its_own_row(tmp_path):
    assert said(tmp_path, "Ana: I was going", "to say no.") == [("Ana", "I was going"), ("Ana", "to say no.")]


def test_rolling_captions_give_each_word_once_but_people_may_repeat_themselves(tmp_path):
    rolling = [" \nso<00:00.500><c> we</c>", "so we\n ", "so we\nwent<00:04.500><c> home</c>", "went home\n "]
    assert [text for _, text in said(tmp_path, *rolling)] == ["so we", "went home"]
    assert [text for _, text in said(tmp_path, "No.", "No.", "No.")] == ["No."] * 3


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", "just some notes", "no SRT cues"),
        ("a.srt", SRT + "\n3\n00:05 --> 00:06\nlost", "00:05 --> 00:06"),
        ("a.json", "{", "not valid JSON"),
        ("a.json", '{"segments": [{"text": "x"}]}', "segment 0"),
        ("a.TextGrid", "nonsense", "TextGrid"),
        ("a.eaf", "<a>", "ELAN"),
        ("a.stm", "f 1 A soon", "line 1"),
        ("a.vtt", b"\0\1\2", "not a text file"),
    ],
)
def test_a_bad_transcript_is_named_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(FileError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


def test_other_projects_transcripts(data):
    found = {file.stem + file.suffix[:2]: read_transcript(file) for file in (data / "transcripts").iterdir()}
    assert all(found.values())
    assert [cue.text for cue in found["youtube_dl.v"]] == ["yeah", "what", "this will happen is I'm telling"]
    assert [cue.text for cue in found["using_identifiers.v"]] == [f"Caption text #{n}" for n in range(1, 7)]
    assert [cue.text for cue in found["comments.v"]][-2:] == ["Det smakar som te.", "Ta en kopp"]
    assert [cue[2:4] for cue in found["mary.T"]] == [(None, "mary rolled the barrel")]
    assert {cue.speaker for cue in found["day1_consultation01_doctor.T"]} == {"Doctor"}
    assert not any("<" in cue.text for cues in found.values() for cue in cues)
