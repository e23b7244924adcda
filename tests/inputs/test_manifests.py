import datetime

import pytest
from conftest import write
from openpyxl import Workbook

from erc_pipeline.inputs.reading import read_inputs

CLEAN = "file,text,speaker,emotion,start,end\nclips/a.wav,NA,None,joy,1.5,62.25\nclips/a.wav,Café?,null,,70,71\n"


def rows(file):
    corpus = read_inputs([file])
    assert not corpus.failures
    return [(u.file, u.text, u.speaker, u.emotion, u.start, u.end) for u in corpus.utterances()]


def expected(folder):
    file = folder / "clips/a.wav"
    return [(file, "NA", "None", "joy", 1.5, 62.25), (file, "Café?", "null", None, 70, 71)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("windows-1252"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5").replace("62.25", "0:01:02,250"),
        "Interviews, round 2\n\n" + CLEAN.replace("file,text", " FILE ,Text").replace("\n", "\n,,,,,\n"),
        CLEAN.replace("/", "\\"),
        "\n".join(CLEAN.splitlines()[index] for index in (0, 2, 1)),
    ],
)
def test_a_spreadsheets_habits_make_no_difference(tmp_path, text):
    assert rows(write(tmp_path / "m.csv", text)) == expected(tmp_path)


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    book = Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in (
        ["My corpus"],
        ["File", "Text", "Speaker", "Emotion", "Start", "End"],
        ["clips/a.wav", "NA", "None", "joy", 1.5, datetime.time(0, 1, 2, 250_000)],
        [],
        ["clips/a.wav", "Café?", "null", None, 70, 71.0],
    ):
        sheet.append(row)
    book.save(tmp_path / "m.xlsx")
    assert rows(tmp_path / "m.xlsx") == expected(tmp_path)


def test_rows_form_dialogues_by_column_then_by_file(tmp_path):
    def shape(text):
        return [(d.id, d.split, len(d.utterances)) for d in read_inputs([write(tmp_path / "m.csv", text)]).dialogues]

    assert shape("text\na\nb") == [("m", None, 2)]
    assert shape("file\nx/a.wav\ny/a.wav\nx/a.wav") == [("a", None, 2), ("a-2", None, 1)]
    assert shape("text,dialogue,split\na,1,Train\nb,1,val") == [("train_1", "train", 1), ("dev_1", "dev", 1)]


def test_other_columns_pass_through_and_a_models_guess_is_no_label(tmp_path):
    [one] = read_inputs([write(tmp_path / "m.csv", "text,Site,predicted,p_joy\nhi,007,joy,1")]).utterances()
    assert (one.extra, one.emotion) == ({"Site": "007"}, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("words,who\nhi,A", "no header row"),
        ("text,start\nhi,soon", "row 2: 'soon' is not a time"),
        ("text,start,end\nhi,5,4", "row 2: it ends"),
        ("text,split\nhi,holdout", "row 2: the split 'holdout'"),
        ("text,speaker\nwell, no,A", "row 2 has more cells"),
        ('text,speaker\n"well,A\nno,B', "row 2"),
        ("text,start\nhi,1\nTotal,1", "row 3 looks like a total"),
        ("text,Text\na,b", "two columns"),
        ("text\n", "no rows"),
        ("text\n" + "a" * 60_000, "limit of 50,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_manifest_is_named_with_its_cause(tmp_path, text, cause):
    [failure] = read_inputs([write(tmp_path / "m.csv", text)]).failures
    assert failure.file.endswith("m.csv")
    assert cause in failure.reason
