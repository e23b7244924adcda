"""No row of a workbook is lost or regrouped."""

from conftest import write
from openpyxl import Workbook

from erc_pipeline.inputs.reading import read_inputs


def shape(file):
    corpus = read_inputs([file])
    assert not corpus.failures
    return [(d.id, d.split, [(row.speaker, row.text) for row in d.utterances]) for d in corpus.dialogues]


def workbook(file, merged=(), **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row.split(","))
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file)
    return file


def test_every_sheet_of_rows_is_read_and_any_other_is_named(tmp_path):
    sheets = {"Ana": ["text,speaker", "a,A"], "About": ["Coded in May"], "Test": ["Round 2", "Speaker,Text", "B,b"]}
    file = workbook(tmp_path / "m.xlsx", **sheets)
    assert shape(file) == [("Ana", None, [("A", "a")]), ("Test", "test", [("B", "b")])]
    assert "'About'" in read_inputs([file]).notes[0]


def test_a_bad_row_is_named_with_its_sheet(tmp_path):
    file = workbook(tmp_path / "m.xlsx", First=["text,start", "a,1"], Second=["text,start", "b,soon"])
    assert "row 2 of the sheet 'Second'" in read_inputs([file]).failures[0].reason


def test_a_dialogue_may_be_merged_or_written_only_on_its_first_row(tmp_path):
    rows = ["dialogue,split,speaker,text", "x,test,A,a", ",,A,b", "y,train,B,c", ",,,d"]
    expected = [("x", "test", [("A", "a"), ("A", "b")]), ("y", "train", [("B", "c"), (None, "d")])]
    assert shape(write(tmp_path / "m.csv", "\n".join(rows))) == expected
    assert shape(workbook(tmp_path / "m.xlsx", ["A2:A3", "A4:A5", "C2:C3"], Rows=rows)) == expected
