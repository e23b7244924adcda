"""Only our own unchanged output is replaced."""

import errno
import os

import numpy as np
import pytest
from conftest import SAMPLE, cli, write

from erc_pipeline import ErcError


@pytest.mark.parametrize("name", ["a.eaf", "a.TextGrid", "a.srt", "a.csv", "a.json", "a.html", "a.txt"])
def test_an_output_is_replaced_until_a_person_edits_it(labelled_sample, tmp_path, name):
    labelled_sample.save(file := tmp_path / name)
    file.chmod(0o600)
    labelled_sample.save(file)
    assert file.stat().st_mode & 0o777 == 0o600
    edited = write(file, file.read_bytes().replace(b"two hours", b"ten minutes")).read_bytes()
    with pytest.raises(ErcError, match=f"{name}.*--force"):
        labelled_sample.save(file)
    assert file.read_bytes() == edited
    labelled_sample.save(file, force=True)
    assert b"two hours" in file.read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        ("label", "-o", "notes.txt"),
        ("label", "--summary", "codes.csv"),
        ("evaluate", "-o", "notes.txt"),
        ("evaluate", "--confusion", "figure.png"),
        ("export", "-o", "vectors.npz"),
    ],
    ids=" ".join,
)
def test_every_command_refuses_another_file_without_force(tmp_path, arguments):
    command, option, name = arguments
    manifest, mine = (
        write(tmp_path / "m.csv", "text,emotion\nThe ferry is late.,joy"),
        write(tmp_path / name, "text,label\nhi,joy"),
    )
    refused = cli(command, manifest, option, mine)
    assert (refused.returncode, "--force" in refused.stderr, mine.read_text()) == (2, True, "text,label\nhi,joy")
    assert cli(command, manifest, option, mine, "--force").returncode == 0
    assert mine.read_bytes() != b"text,label\nhi,joy"


def test_an_input_is_refused_even_with_force(pipeline, sample):
    with pytest.raises(ErcError, match="one of the inputs"):
        pipeline.label(sample).save(sample.with_suffix(".srt"), force=True)


def test_an_edited_file_in_our_own_folder_is_kept(labelled_sample, tmp_path):
    labelled_sample.save(tmp_path / "out", "srt")
    write(tmp_path / "out/dialogue.srt", "mine")
    with pytest.raises(ErcError, match="--force"):
        labelled_sample.save(tmp_path / "out", "srt")


def test_a_full_disk_names_the_file(pipeline, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(ErcError, match=r"a\.npz.*No space left"):
        pipeline.export(SAMPLE, modalities="text", output=tmp_path / "a.npz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".eaf", ".srt", ".TextGrid"])
def test_our_own_output_does_not_displace_the_users_transcript_until_it_is_corrected(pipeline, sample, suffix):
    theirs = sample.with_suffix(".srt").rename(sample.with_suffix(".en.srt"))
    pipeline.label(sample, modalities="text").save(ours := sample.with_suffix(suffix))
    assert pipeline.check(sample).recordings[0]["transcript"] == str(theirs)
    write(ours, ours.read_bytes().replace(b"two hours", b"ten minutes"))
    assert pipeline.check(sample).recordings[0]["transcript"] == str(ours)
