"""Feature files, for the code that reads them, and vectors that users bring."""

import pickle
import pickletools

import numpy as np
import pytest
from conftest import write
from corpora import iemocap, meld  # noqa: F401

from erc_pipeline import ErcError

EMOTIONS = ["anger", "joy", "neutral", "sadness"]


@pytest.fixture
def lines(tmp_path):
    rows = [f"{n // 3},{['SAM', 'TOM'][n % 2]},I saw {n} of them.,{EMOTIONS[n // 3]}" for n in range(12)]
    return write(tmp_path / "m.csv", "\n".join(["dialogue,speaker,text,emotion", *rows]))


def test_shards_have_the_components_and_classes_of_the_whole(pipeline, lines, tmp_path):
    preset = write(tmp_path / "p.toml", 'based_on = "light"\n[text]\nreduce_to = 3')

    def exported(shard):
        file = pipeline.export(lines, preset=preset, shard=shard, output=tmp_path / "a.pkl").file
        _, _, labels, text, *_ = pickle.loads(file.read_bytes())
        return {name: (labels[name], np.array(text[name]).tolist()) for name in text}

    assert exported("1/2") | exported("2/2") == exported(None)


def test_our_own_pickle_keeps_its_labels_and_speakers(pipeline, lines, tmp_path):
    file = pipeline.export(lines, preset="light", output=tmp_path / "a.pkl").file
    assert pipeline.check(file).splits["train"]["labels"] == dict.fromkeys(EMOTIONS, 3)
    assert pickle.loads(file.read_bytes())[1]["0"] == ["M", "F", "M"]


def test_a_pickle_names_only_what_numpy_1_has(pipeline, lines, tmp_path):
    with pipeline.export(lines, preset="light", output=tmp_path / "a.pkl").file.open("rb") as stream:
        names = {name for _ in range(2) for _, name, _ in pickletools.genops(stream) if str(name).startswith("numpy")}
    assert names == {"numpy"}


@pytest.mark.parametrize(("layout", "fields"), [("mmgcn", 10), ("dialoguernn-meld", 9), ("sdt", 13)])
def test_layouts_for_meld_end_with_its_sentiments(pipeline, meld, tmp_path, layout, fields):
    pipeline.export(meld, preset="light", modalities="text", layout=layout, output=tmp_path / "a.pkl")
    loaded = pickle.loads((tmp_path / "a.pkl").read_bytes())
    assert (len(loaded), loaded[-1]["dev_dia0"], loaded[1]["dev_dia0"][0]) == (fields, [1] * 3, [1] + [0] * 8)


def test_mmgcn_reads_iemocap_as_nine_fields_with_sexes(pipeline, iemocap, tmp_path):
    pipeline.export(iemocap, preset="light", modalities="text", layout="mmgcn", output=tmp_path / "a.pkl")
    loaded = pickle.loads((tmp_path / "a.pkl").read_bytes())
    assert (len(loaded), loaded[1]["Ses01F_impro01"]) == (9, ["F", "M", "M"])


@pytest.mark.parametrize(
    ("ids", "keys", "shard", "cause"),
    [
        ("a,a", "a", None, "fits both"),
        ("a,a", "a", "1/2", "fits both"),
        ("a,b", "a,b,a", None, "is in 2 rows"),
        ("a,b", "x/a.wav,y/a.wav", None, "is in 2 rows"),
    ],
)
def test_a_table_with_an_ambiguous_key_is_refused(pipeline, tmp_path, ids, keys, shard, cause):
    write(tmp_path / "own.csv", "\n".join(["name,x", *(f"{key},{n}" for n, key in enumerate(keys.split(",")))]))
    file = write(
        tmp_path / "m.csv", "\n".join(["dialogue,id,text", *(f"{n},{x},Hi." for n, x in enumerate(ids.split(",")))])
    )
    preset = write(tmp_path / "p.toml", '[audio]\nextractor = "table"\nkey = "name"\nfiles = { all = "own.csv" }')
    with pytest.raises(ErcError, match=f"own.csv: the key 'a' is ambiguous: it {cause}"):
        pipeline.export(file, preset=preset, shard=shard, output=tmp_path / "a.npz")
