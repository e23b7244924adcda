"""Broken runs: whatever happens, the next result equals an unbroken run's."""

import errno
import os
import random
import resource
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from conftest import SAMPLE, assert_same_labels, cli, command, write
from distributed import LocalCluster
from media import CUES, clip, sound, write_media

from erc_pipeline import ErcError, Pipeline
from erc_pipeline.core.records import Corpus
from erc_pipeline.dag.cache import Cache, Entry
from erc_pipeline.dag.engine import Engine
from erc_pipeline.dag.runner import Run
from erc_pipeline.dag.stage import Stage, Unit

AUDIO = ("--preset", "light", "--modalities", "audio")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for index in range(36):
        write_media(folder / f"{index}.wav", sound(index % 6)[index * 50 :])
    return write(folder / "m.csv", "file,text\n" + "\n".join(f"{n}.wav,{n} {CUES[1].text}" for n in range(36)))


@pytest.fixture(scope="module")
def unbroken(pipeline, corpus):
    pipeline.export(corpus, preset="light", modalities="text,audio", output=corpus.with_name("unbroken.npz"))
    return np.load(corpus.with_name("unbroken.npz"))


def stored(cache, stage="audio"):
    return list(cache.glob(f"*/{stage}/*/[!.]*"))


def hear_ctrl_c():
    """Tests started in a shell's background inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_run_killed_at_any_point_resumes(corpus, unbroken, tmp_path):
    arguments = ("export", corpus, *AUDIO, "--cache", tmp_path / "cache", "-o", tmp_path / "a.npz", "--jobs", 1)
    rng = random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        enough = len(stored(tmp_path / "cache")) + rng.randint(1, 5)
        with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as run:
            while run.poll() is None and len(stored(tmp_path / "cache")) < enough:
                time.sleep(0.01)
            run.send_signal(stop)
            assert "Traceback" not in run.communicate(timeout=30)[1]  # the pipe closes once no worker is left
        assert run.returncode != 0
        assert not (tmp_path / "a.npz").exists()
    assert cli(*arguments).returncode == 0
    assert np.array_equal(np.load(tmp_path / "a.npz")["audio"], unbroken["audio"])


def test_two_runs_share_a_cache(corpus, unbroken, tmp_path):
    outputs = [tmp_path / "a.npz", tmp_path / "b.npz"]
    runs = [subprocess.Popen(command("export", corpus, *AUDIO, "--cache", tmp_path / "c", "-o", x)) for x in outputs]
    assert [run.wait() for run in runs] == [0, 0]
    assert all(np.array_equal(np.load(file)["audio"], unbroken["audio"]) for file in outputs)


def test_every_damaged_entry_is_made_again(fresh, labelled_sample):
    fresh.label(SAMPLE)
    rng = random.Random(0)
    for _, path, status in list(fresh.cache.files()):
        data = bytearray(Path(path).read_bytes())
        data[-rng.randint(1, 16)] ^= 1
        Path(path).write_bytes(rng.choice([data, data[: status.st_size // 2], b""]))
    result = fresh.label(SAMPLE)
    assert not any(counts.cached for counts in result.stages.values())
    assert_same_labels(result, labelled_sample)


def test_no_single_changed_byte_passes_for_another_value(tmp_path):
    cache, entry = Cache(tmp_path), Entry("why", {"vector": np.arange(4, dtype=np.float32)})
    cache.put("text", "abcd", entry)
    file = Path(cache.path("text", "abcd"))
    whole = file.read_bytes()
    for index in range(len(whole)):
        file.write_bytes(whole[:index] + bytes([whole[index] ^ 4]) + whole[index + 1 :])
        assert cache.get("text", "abcd") is None


def test_a_full_disk_stops_the_run_clearly_and_the_next_resumes(fresh, corpus, unbroken, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def nearly_full(path, data):
        if len(stored(fresh.cache.folder)) >= 5:
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, data)

    options = {"preset": "light", "modalities": "audio", "output": tmp_path / "a.npz"}
    with monkeypatch.context() as patch, pytest.raises(ErcError, match="No space left"):
        patch.setattr(Path, "write_bytes", nearly_full)
        fresh.export(corpus, **options)
    assert fresh.export(corpus, **options).stages["audio"].cached == 5
    assert np.array_equal(np.load(tmp_path / "a.npz")["audio"], unbroken["audio"])


@pytest.fixture
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_worker_that_crashes_or_hangs_costs_only_its_file(tmp_path, request, on_dask):
    files = [write(tmp_path / name, name) for name in ("crash", "good", "hang", "also good")]

    @dataclass(frozen=True)
    class Fragile(Stage):
        name = "fragile"
        decodes = True

        def units(self, files):
            return [Unit(file.name, None, file.name, (file,), file) for file in files]

        def prepare(self, payloads):
            if payloads == ["crash"]:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(600 if payloads == ["hang"] else 0)
            return payloads

        def result(self, entries):
            return {name: entry.info for name, entry in entries}

    scheduler = request.getfixturevalue("cluster").scheduler_address if on_dask else None
    corpus, engine = Corpus(), Engine(Cache(tmp_path / "cache"), 2, "cpu", scheduler, patience=6)
    results = Run(engine, lambda *_: None, corpus.fail)(Fragile(), files)
    engine.close()
    assert results == {"good": "good", "also good": "also good"}
    reasons = {Path(failure.file).name: failure.reason for failure in corpus.failures}
    assert reasons.keys() == {"crash", "hang"}
    assert ("crashes the workers" if on_dask else "crashes the decoder") in reasons["crash"]
    assert "hung" in reasons["hang"]


def test_a_file_that_changes_in_mid_run_leaves_no_stale_entry(fresh, tmp_path):
    write_media(tmp_path / "a.wav", sound(0))
    fresh._display.progress = lambda *_: write_media(tmp_path / "a.wav", sound(1))
    result = fresh.extract(write(tmp_path / "m.csv", "file,text\na.wav,Hi."), preset="light", modalities="audio")
    assert "changed while" in result.failures[0].reason
    assert not stored(fresh.cache.folder)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(corpus, unbroken, cluster, tmp_path):
    with Pipeline(cache=tmp_path / "cache", scheduler=cluster.scheduler_address, quiet=True) as pipeline:
        victims = [cluster.workers[0].pid]

        def kill_in_mid_run(stage, done, total):
            if stage == "audio" and done >= 4 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        pipeline._display.progress = kill_in_mid_run
        result = pipeline.export(corpus, preset="light", modalities="text,audio", output=tmp_path / "a.npz")
    assert (victims, result.failures) == ([], [])
    assert np.array_equal(np.load(tmp_path / "a.npz")["audio"], unbroken["audio"])
    np.testing.assert_allclose(np.load(tmp_path / "a.npz")["text"], unbroken["text"], atol=1e-4)


def test_a_dask_worker_with_four_threads_gives_the_local_results(pipeline, tmp_path):
    rows = [f"{clip(tmp_path / f'{line}.mp4', line)},{CUES[line].text}" for line in (0, 1, 2, 3, 5)]
    file = write(tmp_path / "m.csv", "\n".join(["file,text", *rows]))
    with (
        LocalCluster(n_workers=1, threads_per_worker=4, host="127.0.0.1", dashboard_address=None) as cluster,
        Pipeline(cache=tmp_path / "cache", scheduler=cluster.scheduler_address, quiet=True) as remote,
    ):
        assert_same_labels(remote.label(file), pipeline.label(file))


def test_shards_cover_a_corpus_once(pipeline, corpus, unbroken):
    counts = [
        pipeline.extract(corpus, preset="light", modalities="audio", shard=f"{i}/5").utterances for i in range(1, 6)
    ]
    assert counts == [8, 7, 7, 7, 7]


def test_the_cache_is_private_and_can_be_pruned(fresh, corpus, tmp_path):
    for stage, key in (("text", "aa"), ("text", "bb"), ("text", "cc"), ("audio", "dd")):
        fresh.cache.put(stage, key, Entry("x" * 1000))
    assert not any(path.stat().st_mode & 0o077 for path in (fresh.cache.root, *stored(fresh.cache.folder)))
    mine, folder = write(fresh.cache.folder / "mine.txt", "x"), ("--cache", fresh.cache.folder)
    os.utime(fresh.cache.path("text", "aa"), (0, 0))
    assert cli("cache", "prune", *folder).returncode == 2
    for rule, left in ((("--older-than", "30d"), 3), (("--stage", "audio"), 2), (("--max-size", "2KB"), 1)):
        cli("cache", "prune", *rule, *folder)
        assert len(list(fresh.cache.files())) == left
    assert "text" in cli("cache", "info", *folder).stdout
    assert mine.exists()


def test_with_no_network_a_missing_model_is_named(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = cli("extract", write(tmp_path / "a.txt", "A: hi"), "--preset", "light", "--cache", tmp_path, env=offline)
    assert done.returncode == 2
    assert "hf download FacebookAI/roberta-base" in done.stderr


@pytest.mark.parametrize("kind", ["transcript", "dialogue", "utterance"])
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(kind, tmp_path):
    file = tmp_path / ("a.srt" if kind == "transcript" else "a.csv")
    write(file, {"transcript": "", "dialogue": "text\n" + "a\n" * 200_001, "utterance": "text\n" + "a" * 10**5}[kind])
    if kind == "transcript":
        os.truncate(file, 8 * 2**30)

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = cli("label", file, preexec_fn=capped, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 2
    assert "limit" in done.stderr
