import json

import pytest
from conftest import write
from pympi import Eaf

from erc_pipeline.core.errors import FileError
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.inputs.transcripts.reading import READERS, read_transcript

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


def test_recognisers_json_and_tables_give_the_same_cues(tmp_path):
    fast = [{"timestamp": cue[:2], "speaker": cue[2], "text": cue[3]} for cue in EXPECTED]
    cpp = [{"offsets": {"from": a * 1000, "to": b * 1000}, "speaker": name, "text": x} for a, b, name, x in EXPECTED]
    turns = [{"start_time": str(a), "end_time": str(b), "speaker_label": name} for a, b, name, _ in EXPECTED]
    words = [(1, 1.4, "It’s"), (1.5, 2, "café"), (2, 2.5, "time"), (None, None, "."), (3, 4, "NA")]
    items = [{"start_time": a, "end_time": b, "alternatives": [{"content": word}]} for a, b, word in words]
    segments = [turn | {"transcript": cue[3]} for turn, cue in zip(turns, EXPECTED, strict=True)]
    for data in (
        {"speakers": fast, "chunks": [{"timestamp": [1, 4], "text": "x"}]},
        {"speakers": [], "chunks": fast},
        {"transcription": cpp},
        {"results": {"items": items, "speaker_labels": {"segments": turns}}},
        {"results": {"items": items, "audio_segments": segments}},
    ):
        assert read(tmp_path, "a.json", json.dumps(data)) == EXPECTED
    table = write(tmp_path / "a.csv", 'start,end,speaker,text\n1000,2500,Zoë," It’s café time."\n3000,4000,Bo,NA')
    assert [(row.start, row.end, row.speaker, row.text) for row in read_inputs([table]).utterances()] == EXPECTED
    assert next(read_inputs([write(table, "start,end,text\n2000,2030,Yes.")]).utterances()).start == 2000
    [coded] = read_inputs([write(table, "start,end,text,emotion\n2000,2500,Yes.,joy")]).utterances()
    assert (coded.start, coded.end, coded.emotion) == (2, 2.5, "joy")


def test_a_quotation_in_whispers_table_may_span_rows(tmp_path):
    lines = ['"I told him', 'to go."', '"No," he said.']
    table = "start\tend\ttext\n" + "".join(f"{n}000\t{n}900\t{line}\n" for n, line in enumerate(lines, 1))
    assert [cue[3] for cue in read(tmp_path, "a.tsv", table)] == lines


def test_chat_gives_what_was_said_without_its_codes(tmp_path):
    chat = (
        "@Begin\n@Languages:\teng\n*INV:\tthe [/] the (.) ice+cream &=laughs ,\n\tplease ? \x151000_2500\x15\n"
        "%com:\tpoints\n*PAR:\t0 .\n*PAR:\t&-um xxx \x153000_3500\x15 well +... \x153500_4000\x15\n@End"
    )
    assert read(tmp_path, "a.cha", chat) == [(1, 2.5, "INV", "the the ice cream, please?"), (3, 4, "PAR", "um well...")]


@pytest.mark.parametrize("header", ["", "WEBVTT\n\n"])
def test_short_times_and_closing_numbers_are_read(tmp_path, header):
    text = "1\n00:01:39 --> 00:01:41,04\nIt was\n1984\n\n2\n02:04.5 --> 02:06\n42\n\n3\n0:02:07 --> 0:02:08\nin\n7\n"
    found = read(tmp_path, "a.vtt" if header else "a.srt", header + text)
    assert found == [(99, 101.04, None, "It was 1984"), (124.5, 126, None, "42"), (127, 128, None, "in 7")]


def test_a_sentence_that_is_shown_for_each_of_its_words_is_read_once(tmp_path):
    shown = ["<u>Thank</u> you.", "Thank you.", "Thank <u>you.</u>"]
    assert said(tmp_path, *shown, *shown) == [(None, "Thank you.")] * 2
    assert said(tmp_path, "<v A>Yes.", "<v B>Yes.") == [("A", "Yes."), ("B", "Yes.")]


def test_chevrons_and_numbered_speakers(tmp_path):
    found = said(tmp_path, ">> HOST: HI. >> GUEST: HELLO.", "ALL WELL? >> YES, 8 >> 1 IS 4.", "(speaker 0) Good.")
    assert [speaker for speaker, _ in found] == ["HOST", "GUEST", "GUEST", None, "speaker 0"]
    assert found[3][1] == "YES, 8 >> 1 IS 4."


def test_elan_gives_only_speech_and_at_the_players_times(tmp_path):
    document = Eaf()
    document.add_linked_file("file:///a.mp4", mimetype="video/mp4", time_origin=5000)
    document.add_linguistic_type("text", "Symbolic_Association", timealignable=False)
    tiers = {"ref@A": ("A", "story.001"), "A_gaze": ("A", "away"), "B": ("B", "No."), "Mimik": ("B", "a frown")}
    for tier, (speaker, text) in tiers.items():
        document.add_tier(tier, "default-lt", part=speaker)
        document.add_annotation(tier, 0, 2000, text)
    for tier, text in (("ft@A", "Ja doch."), ("tx@A", "Oh yes.")):
        document.add_tier(tier, "text", parent="ref@A")
        document.add_ref_annotation(tier, "ref@A", 1, text)
    document.to_file(tmp_path / "a.eaf")
    assert [cue[:4] for cue in read_transcript(tmp_path / "a.eaf")] == [(5, 7, "A", "Oh yes."), (5, 7, "B", "No.")]


def test_a_textgrid_may_write_times_with_exponents(tmp_path):
    grid = (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = 3\nitem []:\nitem [1]:\n'
        'class = "IntervalTier"\nname = "A"\nxmin = 0\nxmax = 3\nintervals [1]:\nxmin = 6.25e-05\nxmax = 3\ntext = "Hi"'
    )
    assert read(tmp_path, "a.TextGrid", grid) == [(6.25e-05, 3, "A", "Hi")]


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
        ("a.srt", SRT + "\n3\n00:05 --> soon\nlost", "00:05 --> soon"),
        ("a.json", "{", "not valid JSON"),
        ("a.json", '{"segments": [{"text": "x"}]}', "segment 0"),
        ("a.TextGrid", "nonsense", "TextGrid"),
        ("a.eaf", "<a>", "ELAN"),
        ("a.stm", "f 1 A soon", "line 1"),
        ("a.cha", "notes", "no CHAT utterances"),
        ("a.docx", "PK", "not a readable Word file"),
        ("a.doc", "x", "save it as .docx"),
        ("a.tsv", "start\tend\ttext\nsoon\t2\tHi", "row 2"),
        ("a.json", '{"monologues": []}', "layout of transcript"),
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


def test_files_as_other_tools_save_them_give_their_true_rows(data):
    files = [file for file in data.glob("as-saved/*/[ac].*") if file.suffix in READERS and "truth" not in file.name]
    assert len(files) > 15
    for file in files:
        truth, rows = json.loads(file.with_suffix(".truth.json").read_bytes()), list(read_inputs([file]).utterances())
        assert [(row.speaker, row.text) for row in rows] == [(row["speaker"], row["text"]) for row in truth], file
        assert all(true["start"] in (None, row.start) for true, row in zip(truth, rows, strict=True)), file
