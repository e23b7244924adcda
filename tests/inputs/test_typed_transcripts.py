"""Text and Word transcripts. Seeded random dialogues are written in each tool's layout, and read back."""

import random
import textwrap
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import pytest
from conftest import write
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_TRANSCRIPT_BYTES
from erc_pipeline.inputs.transcripts.reading import open_transcript, read_transcript

SEEDS = range(25)
CASTS = [
    ("Ana Reed", "Ben Okoro"),
    ("Speaker 1", "Speaker 2", "Speaker 3"),
    ("SPEAKER_00", "SPEAKER_01"),
    ("I", "B"),
    ("Interviewer", "Participant"),
    ("Reed, Ana", "Zoë van der Berg (Guest)", "Dr. O’Neil"),
    ("P01", "Ana R."),
]
SENTENCES = [
    "How did the first week go?",
    "Honestly, it was awful.",
    "We met at 4:30 in the morning, and 10:15 was far too late for Ana.",
    "Here is the thing: nobody came.",
    "It’s the café by the station, près du marché!",
    "The price was 12.50 - 14.75 for each (I think).",
    "Yes.",
    "NA.",
    "The date was May 4, 2019.",
    "Around 4:30.",
    "Well - I never did.",
]


class Layout(NamedTuple):
    turn: str
    header: str = ""
    footer: str = ""
    timed: bool = True
    named: bool = True


OTTER_HEADER = "Bakery\nMon, May 04, 2026 10:00AM • 25:13\nSUMMARY KEYWORDS\nbread, week\nSPEAKERS\nAna Reed, Ben\n\n"
TEAMS_HEADER = "Bakery-20260504_100000-Meeting Recording\nMay 4, 2026, 10:00AM\n25m 13s\n\nAna started transcription\n"
MEET_HEADER = "Bakery (2026-05-04 10:00 GMT+1) - Transcript\nAttendees\nAna Reed, Ben Okoro\nTranscript\n"
MEET_FOOTER = "Meeting ended after 00:25:13\n\nThis editable transcript was computer generated."
FIELDS = "Study of bakers\n\nDate: 4 May 2026\nInterviewer: Ana Reed\nVenue: The back room\nDuration: 00:25:13\n\n"
LAYOUTS = {
    "Otter": Layout("{name}  {ms}  \n{words}\n\n", footer="Transcribed by https://otter.ai"),
    "Otter in Word": Layout("{name}  {mms}\n{words}\n\n", OTTER_HEADER),
    "Otter with no names": Layout("{ms}\n{words}\n\n", named=False),
    "Otter with no times": Layout("{name}\n{words}\n\n", timed=False),
    "Teams": Layout("\n{name}   {ms}\n{words}\n", TEAMS_HEADER, "\nAna hat die Transkription beendet"),
    "Teams on one line": Layout("{name}   {ms} {words}\n", TEAMS_HEADER, "Ana Reed stopped transcription"),
    "older Teams": Layout("0:{minute}:{second}.0 --> 0:{minute}:{second}.900\n{name}\n{words}\n"),
    "one space": Layout("{name} {ms}\n{words}\n"),
    "Meet": Layout("{hms}\n\n{name}: {words}\n\n", MEET_HEADER, MEET_FOOTER),
    "Rev": Layout("{name} ({mms}):\n{words}\n\n"),
    "older Rev": Layout("{name}: ({mms})\n{words}\n\n", FIELDS),
    "Rev's columns": Layout("{name}    {hms}    {words}\n"),
    "Zoom's captions": Layout("[{name}] 14:{mms}\n{words}\n\n", timed=False),
    "Zoom's lines": Layout("09:{mms} {name}: {words}\n", timed=False),
    "Zoom's cues": Layout("{hms} --> {hms}.9\n{name}: {words}\n\n"),
    "a chat": Layout("[2:{second:02} PM] {name}\n{words}\n", timed=False),
    "aTrain": Layout("\n{name}\n[{hms}] - {words}\n", "Transcription for talk\n"),
    "noScribe": Layout("{name}: [{hms}] {words} (..)\n\n", "talk\n\nAudio file: talk.mp3\n\n(12 seconds pause)\n\n"),
    "older noScribe": Layout(
        "{name} [{hms}]: {words}\n\n", "talk\n\nTranskribiert mit noScribe\nAudiodatei: a.mp3\n\n"
    ),
    "f4": Layout("{name}: {words} #{next}-0#\n\n", FIELDS),
    "MAXQDA": Layout("{name}: {words} ({next}.0)\n"),
    "Word's Transcribe": Layout("{hms} {name}\n{words}\n", "Audio file\ntalk.mp3\nTranscript\n"),
    "name over time": Layout("{name}\n{mms}\n{words}\n\n", "Bakery\n\n"),
    "time, name and words": Layout("[{mms}] {name}: {words}\n", FIELDS, "-----\nEnd of interview"),
    "bare times": Layout("{ms} {name}: {words}\n"),
    "bracketed names": Layout("[{hms}] [{name}] {words}\n"),
    "columns": Layout("{hms}\t{name}\t{words}\n", "Time\tSpeaker\tText\n"),
    "names only": Layout("{name}: {words}\n", FIELDS, timed=False),
    "names above": Layout("{name}:\n{words}\n\n", timed=False),
    "Whisper": Layout("[{mms}.000 --> {next}.000]  {words}\n", "Detected language: English\n", named=False),
    "whisper.cpp": Layout("[{hms}.000 --> {next}.000]  [{name}]: {words}\n", footer="\nwhisper: total = 9 ms"),
    "faster-whisper": Layout("[{start}.00s -> {start}.90s] {words}\n", named=False),
}
NEVER_WRAPPED = ("bare times", "columns")


def typed(layout, rng, width):
    """A dialogue as text, and its true rows."""
    cast, start, text, rows = rng.choice(CASTS), 0, layout.header, []
    for index in range(rng.randint(4, 12)):
        name = cast[index % 2] if index < 4 else rng.choice(cast)
        words, following = " ".join(rng.sample(SENTENCES, rng.randint(1, 3))), start + rng.randint(4, 90)
        minute, second = divmod(start, 60)
        stamps = {
            "ms": f"{minute}:{second:02}",
            "mms": f"{minute:02}:{second:02}",
            "hms": f"00:{minute:02}:{second:02}",
        }
        stamps |= {
            "minute": minute,
            "second": second,
            "start": start,
            "next": f"00:{following // 60:02}:{following % 60:02}",
        }
        text += layout.turn.format(name=name, words=textwrap.fill(words, width, break_on_hyphens=False), **stamps)
        rows.append((start if layout.timed else None, name if layout.named else None, words))
        start = following
    return text + layout.footer, rows


def word_file(file, paragraphs=(), table=()):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    cells = document.add_table(len(table), 3)._cells
    for cell, text in zip(cells, (text for row in table for text in row), strict=True):
        cell.text = text
    document.save(file)
    return file


def rows_of(file):
    return [(cue.start, cue.speaker, cue.text) for cue in read_transcript(file)]


def read(folder, text):
    return rows_of(write(folder / "a.txt", text))


@pytest.mark.parametrize("tool", LAYOUTS)
def test_random_dialogues_are_read_back_however_they_were_saved(tmp_path, tool):
    for seed in SEEDS:
        rng = random.Random(f"{tool} {seed}")
        text, rows = typed(LAYOUTS[tool], rng, 999 if tool in NEVER_WRAPPED else rng.choice([30, 45, 999]))
        saved = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        saved = saved.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "windows-1252"]))
        assert rows_of(write(tmp_path / rng.choice(["a.txt", "A.TXT"]), saved)) == rows, text
    text, rows = typed(LAYOUTS[tool], rng, 999)
    paragraphs = [line for line in text.split("\n") if line]
    assert rows_of(word_file(tmp_path / "a.docx", paragraphs)) == rows, text


@pytest.mark.parametrize(
    "answer", ["Okay", "10:30", "Around 4:30", "Problem: none", "Ana", "2019", "Time: that is all."]
)
@pytest.mark.parametrize("tool", ["Otter", "one space", "Rev", "older Teams", "aTrain", "Word's Transcribe", "Meet"])
def test_an_answer_that_looks_like_a_name_or_a_time_is_words(tmp_path, tool, answer):
    rows = [(2, "Ana", "When?"), (10, "Ben", answer), (20, "Ana", "Why then?"), (30, "Ben", "It suits me.")]
    stamps = [
        {"ms": f"0:{x:02}", "mms": f"00:{x:02}", "hms": f"00:00:{x:02}", "minute": 0, "second": x} for x, *_ in rows
    ]
    text = "".join(LAYOUTS[tool].turn.format(name=x[1], words=x[2], **at) for x, at in zip(rows, stamps, strict=True))
    assert read(tmp_path, text) == rows


def test_a_turn_ends_at_the_next_and_those_between_stamps_share_the_time(tmp_path):
    text = "00:00:00\nAna: Hello.\nben okoro: Hi Ana\nAna: Ready?\nben okoro: I am so.\n\n00:00:13\nAna: Good."
    cues = read_transcript(write(tmp_path / "a.txt", text))
    assert [cue[:2] for cue in cues] == [(0, 3), (3, 6), (6, 9), (9, 13), (13, 14)]
    assert [cue.speaker for cue in cues] == ["Ana", "ben okoro", "Ana", "ben okoro", "Ana"]


@pytest.mark.parametrize(
    "text",
    [
        "Ana (00:02):\nOne.\n\n(00:09)\nTwo. [inaudible 00:00:11]\n\nBen (00:15):\nThree.",
        "Ana\n[00:00:02] - One.\n[00:00:09] - Two.\n\nBen\n[00:00:15] - Three.",
        "Ana\n[00:00:02] - One. [00:00:09] - Two. \n\nBen\n[00:00:15] - Three.",
        "**Ana:** [00:00:02] One. [00:00:09] Two.\n\n**Ben:** [00:00:15] Three.",
    ],
)
def test_a_speaker_is_named_once_for_several_stamps(tmp_path, text):
    assert read(tmp_path, text) == [(2, "Ana", "One."), (9, "Ana", "Two."), (15, "Ben", "Three.")]


@pytest.mark.parametrize(
    ("text", "speakers"),
    [
        ("Ana Reed 0:02\nOne.", ["Ana Reed"]),
        (
            "Sync - 10:00\nAna  0:02\nOne.\nBen | Acme Ltd.  0:05\nTwo.\n+44 7700  0:09\nSix.",
            ["Ana", "Ben | Acme Ltd.", "+44 7700"],
        ),
        ("Speaker undefined\n[00:00:01] - One.\n\nSPEAKER_00\n[00:00:02] - Two.", ["Speaker undefined", "SPEAKER_00"]),
        ("Ana\n00:00:02 One.\nBen\n00:00:05 Two.", ["Ana", "Ben"]),
        ("S00: One.\n\n//S01: Two.//\n\nS00: Six.\n\nGenerated by a program.", ["S00", "S01", "S00"]),
        ("1\tI: One. #00:00:03-0#\n2\tB: Two. #00:00:05-0#", ["I", "B"]),
        ("I: One.\n#00:00:03-0#\nB: Two.\n#00:00:05-0#", ["I", "B"]),
        ("Ana: One. 00:00:03\nBen: Two. 00:00:05", ["Ana", "Ben"]),
        ("With Ben.\nPlace: Leeds.\nInterviewer: Ana Reed\n\nAna: One.\nBen: Two.", ["Ana", "Ben"]),
    ],
)
def test_less_usual_layouts(tmp_path, text, speakers):
    assert [row[1:] for row in read(tmp_path, text)] == list(zip(speakers, ["One.", "Two.", "Six."], strict=False))


@pytest.mark.parametrize(
    "opening", ["Interviewer: Good Morning", "Moderator: Let us begin", "Cy: Hi all", "Ana: Ready"]
)
def test_a_first_turn_with_no_full_stop_is_no_header(tmp_path, opening):
    assert len(read(tmp_path, f"{opening}\nAna: One.\nBen: Two.\nAna: Six.")) == 4


def test_overlapping_speech_inside_a_turn_is_its_speakers(tmp_path):
    rows = read(tmp_path, "I: So? #00:00:02-5#\nB: It rose //I: Oh no!// fast (I: Mhm.) (why: rain). #00:00:09-0#")
    assert [row[1:] for row in rows[1:]] == [
        ("B", "It rose"),
        ("I", "Oh no!"),
        ("B", "fast"),
        ("I", "Mhm."),
        ("B", "(why: rain)."),
    ]
    assert rows[1][0] == 2.5


def test_a_long_turn_is_cut_into_sentences_that_share_its_time(tmp_path):
    sentences = [f"Then Dr. Li came to us on day {day} of it." for day in range(10, 40)]
    rows = read(tmp_path, f"Ben  0:00\n{' '.join(sentences)}\n\nAna  5:00\n{'so ' * 100}")
    assert rows[:30] == [(10 * index, "Ben", text) for index, text in enumerate(sentences)]
    assert [len(text.split()) for *_, text in rows[30:]] == [50, 50]


def test_text_with_no_names_keeps_a_row_for_each_line(tmp_path):
    lines = ["I got up.", "Around 4:30", "Okay", "Problem: none", "That was all."]
    assert read(tmp_path, "\n".join(lines)) == [(None, None, line) for line in lines]


def test_what_is_left_out_is_listed(tmp_path):
    found = open_transcript(write(tmp_path / "a.txt", "Date: 4 May\nAna  0:02\nHi.\nBen  0:04\nHi.\nPage 1 of 1"))
    assert (found.layout, found.left_out) == ("name time / words", ["Date: 4 May", "Page 1 of 1"])


def test_word_tables_and_tracked_corrections_are_read(tmp_path):
    table = [("Speaker", "Time", "Text"), ("Ana:", "00:02", "One.\nTwo."), ("Ben:", "00:09", "Three.")]
    assert rows_of(word_file(tmp_path / "a.docx", ["Bakery"], table)) == [(2, "Ana", "One. Two."), (9, "Ben", "Three.")]
    document = docx.Document()
    paragraph = document.add_paragraph("Ana: I was ")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>glad.</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>sad.</w:t></w:r></w:ins>"))
    document.save(tmp_path / "b.DOCX")
    assert rows_of(tmp_path / "b.DOCX") == [(None, "Ana", "I was sad.")]


def test_f4s_rtf_noscribes_html_and_pasted_subtitles_are_read(tmp_path):
    rtf = r"{\rtf1\ansi {\b I:} Caf\'e9? #00:00:03-0#\par B: Yes. #00:00:05-0#\par}"
    html = '<meta name="audio_source"><p>talk</p><p>I: <a>[00:00:00]</a> Caf&eacute;?</p><p>B: [00:00:03] Yes.</p>'
    srt = "1\n00:00:00,000 --> 00:00:02,000\nI: Café?\n\n2\n00:00:03,000 --> 00:00:04,000\nB: Yes."
    files = [
        write(tmp_path / "a.rtf", rtf),
        write(tmp_path / "a.html", html),
        word_file(tmp_path / "a.docx", srt.split("\n")),
    ]
    assert [rows_of(file) for file in files] == [[(0, "I", "Café?"), (3, "B", "Yes.")]] * 3


def test_a_word_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    with ZipFile(tmp_path / "a.docx", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(MAX_TRANSCRIPT_BYTES + 1))
    with pytest.raises(FileError, match="unpacks to more than the limit of 64 MB"):
        read_transcript(tmp_path / "a.docx")
