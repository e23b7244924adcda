import json
import random
from itertools import combinations
from statistics import fmean

import pytest
from conftest import cli, table, write
from sklearn.metrics import cohen_kappa_score

from erc_pipeline import ErcError

LABELS = ["joy", "anger", "neutral"]


def coded(file, header, *rows):
    return write(file, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def test_four_coders_with_blanks(pipeline, tmp_path):
    # Four observers and twelve units, for which the nominal alpha is known to be 0.743.
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    files = [
        coded(tmp_path / f"{number}.csv", "id,emotion", *enumerate(value.strip(".") for value in values))
        for number, values in enumerate(observers)
    ]
    result = pipeline.agree(*files)
    assert (result.rows, round(result.alpha, 3)) == (11, 0.743)
    both = [[pair for pair in zip(a, b, strict=True) if "." not in pair] for a, b in combinations(observers, 2)]
    assert result.kappa == pytest.approx(fmean(cohen_kappa_score(*zip(*pairs, strict=True)) for pairs in both))
    assert [row["id"] for row in result.disagreements] == ["1", "5", "7"]
    assert "only one coder labelled are left out: 1" in result.notes[0]


def test_two_coders_and_the_model_on_the_command_line(tmp_path):
    rng = random.Random(0)
    truth = rng.choices(LABELS, k=90)
    anna, ben, model = ([x if rng.random() < 0.7 else rng.choice(LABELS) for x in truth] for _ in range(3))
    places = [(f"d{n // 30}", n % 30, n % 30 + 1, f"Line {n}") for n in range(90)]
    header = "dialogue,start,end,text,emotion,predicted"
    coded(tmp_path / "anna.csv", header, *((*x, a, m) for x, a, m in zip(places, anna, model, strict=True)))
    # Ben's rows lie in a file for each dialogue, backwards, a little later, and in other spellings.
    spelt = [
        (d, a + 0.1, b + 0.1, text, x.replace("joy", "Happy")) for (d, a, b, text), x in zip(places, ben, strict=True)
    ]
    for first in (0, 30, 60):
        coded(tmp_path / f"ben/{first}.csv", header, *reversed(spelt[first : first + 30]))
    done = cli("agree", "anna.csv", "ben", "--merged", "agreed.csv", "--format", "json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (result["rows"], result["coders"]) == (90, ["anna", "ben"])
    assert result["kappa"] == pytest.approx(cohen_kappa_score(anna, ben))
    low, high = result["intervals"]["kappa"]
    assert result["kappa"] - 0.2 < low < result["kappa"] - 0.1 < result["kappa"] + 0.1 < high < result["kappa"] + 0.2
    assert [x["kappa"] for x in result["against_model"]] == pytest.approx(
        [cohen_kappa_score(x, model) for x in (anna, ben)]
    )
    is_joy = [[label == "joy" for label in coder] for coder in (anna, ben)]
    assert result["per_label"]["joy"]["kappa"] == pytest.approx(cohen_kappa_score(*is_joy))
    assert [row["text"] for row in result["disagreements"]] == [f"Line {n}" for n in range(90) if anna[n] != ben[n]]
    assert [row["emotion"] for row in table(tmp_path / "agreed.csv")] == [
        a * (a == b) for a, b in zip(anna, ben, strict=True)
    ]
    assert max(map(len, cli("agree", "anna.csv", "ben", cwd=tmp_path).stdout.splitlines())) <= 80


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("id,emotion", ["a,joy", "b,anger", "c,joy"], ["b,anger", "a,joy"]),
        ("text,emotion", ["Yes.,joy", "No.,anger"], ["Yes!,JOY", "No.,angry"]),
        ("start,end,speaker,emotion", ["0,2,A,joy", "0,2,B,anger"], ["0,2,B,anger", "0,2,A,joy", "5,6,A,joy"]),
    ],
    ids=["by id", "by order", "by times, talking at once"],
)
def test_rows_are_matched(pipeline, tmp_path, header, first, second):
    files = [write(tmp_path / f"{n}.csv", "\n".join([header, *rows])) for n, rows in enumerate((first, second))]
    result = pipeline.agree(*files)
    assert (result.rows, result.kappa, result.alpha) == (2, 1, 1)


def test_one_label_throughout_has_no_kappa(pipeline, tmp_path):
    result = pipeline.agree(*(write(tmp_path / f"{n}.csv", "id,emotion\n1,calm\n2,calm") for n in "ab"))
    assert (result.agreement, result.kappa, result.alpha, result.intervals) == (1, None, None, {})


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("dialogue,text,emotion\nd,Good morning.,joy", "1 rows of d where an earlier file has 2"),
        ("dialogue,text,emotion\nd,Leave!,anger\nd,Good morning.,joy", "other words"),
        ("dialogue,text,emotion\ne,Good morning.,joy", "shares no dialogue"),
        ("dialogue,text,emotion\nd,Good morning.,\nd,Leave!,", "holds no label"),
        ("dialogue,text,label\nd,Good morning.,joy", "'emotion'"),
    ],
)
def test_rows_that_cannot_be_matched_are_refused(pipeline, tmp_path, second, cause):
    first = write(tmp_path / "a.csv", "dialogue,text,emotion\nd,Good morning.,joy\nd,Leave!,anger")
    with pytest.raises(ErcError, match=cause):
        pipeline.agree(first, write(tmp_path / "b.csv", second))


def test_no_coders_file_is_overwritten_or_counted_twice(pipeline, tmp_path):
    first, second = (write(tmp_path / f"{n}/a.csv", "dialogue,id,emotion\nd,1,calm\nd,2,tense") for n in "ab")
    with pytest.raises(ErcError, match="one of the inputs"):
        pipeline.agree(first, second.parent, merged=second, force=True)
    write(tmp_path / "b/a (1).csv", second.read_text())
    with pytest.raises(ErcError, match="keep the newer"):
        pipeline.agree(first, second.parent)
