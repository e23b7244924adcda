"""The path of machines without `yuface`. YuNet's own file is not at hand, so OpenCV runs a stand-in of its shape."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
from conftest import SAMPLE, cli, importing, write
from corpora import corpus

from erc_pipeline.extractors.visual.faces import find_faces


@pytest.fixture
def detector(tmp_path):
    """It finds a face in each bright cell of its coarsest grid."""
    heads = [
        (f"{name}_{cell}", cell, size)
        for name, size in (("cls", 1), ("obj", 1), ("bbox", 4), ("kps", 10))
        for cell in (8, 16, 32)
    ]
    nodes = [
        f"""w_{name} = Constant<value = float[{size}, 3, 1, 1] {{{", ".join([str((cell == 32) / 765)] * 3 * size)}}}>()
        s_{name} = Constant<value = int64[3] {{1, -1, {size}}}>()
        p_{name} = AveragePool<kernel_shape = [{cell}, {cell}], strides = [{cell}, {cell}]>(input)
        c_{name} = Conv<kernel_shape = [1, 1]>(p_{name}, w_{name})
        t_{name} = Transpose<perm = [0, 2, 3, 1]>(c_{name})
        {name} = Reshape(t_{name}, s_{name})"""
        for name, cell, size in heads
    ]
    outputs = ", ".join(f"float[1, ?, {size}] {name}" for name, _, size in heads)
    head = f'<ir_version: 7, opset_import: ["": 11]> standin (float[1, 3, h, w] input) => ({outputs})'
    onnx.save(onnx.parser.parse_model(head + "{" + "\n".join(nodes) + "}"), tmp_path / "yunet.onnx")
    return tmp_path / "yunet.onnx"


def test_threads_find_the_faces_that_one_finds(detector, capfd):
    pictures = [np.zeros((96 + 32 * (n % 5), 320, 3), np.uint8) for n in range(80)]
    for n, picture in enumerate(pictures):
        picture[32:64, 32 * (n % 9) :][:, :32] = 255

    def boxes(picture):
        return [face.box.tolist() for face in find_faces(picture, detector)]

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(boxes, pictures))
    assert together == list(map(boxes, pictures))
    assert all(together)
    assert "WARN" not in capfd.readouterr().err


def test_a_model_carries_its_detector_to_another_machine(fresh, detector, tmp_path):
    preset = write(tmp_path / "p.toml", 'based_on = "default"\n[visual]\ndetector_weights = "yunet.onnx"')
    folder = fresh.train(corpus(tmp_path / "m.csv", 2), init="default", preset=preset, output=tmp_path / "model").folder
    expected = fresh.label(SAMPLE, modalities="visual")
    detector.unlink()
    result = fresh.label(SAMPLE, model=shutil.move(folder, tmp_path / "moved"), modalities="visual")
    assert [x.probabilities for x in result.utterances] == [x.probabilities for x in expected.utterances]
    assert result.stages["visual"].cached == 6
    assert str(tmp_path) not in (tmp_path / "moved/checkpoint.json").read_text()


def test_a_detector_that_cannot_be_had_stops_the_run_before_any_work(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "import sys\nsys.modules['yuface'] = None")
    environment = importing(tmp_path / "site") | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = cli("label", SAMPLE, "--cache", tmp_path / "cache", env=environment)
    assert done.returncode == 2
    assert all(
        remedy in done.stderr for remedy in ("hf download opencv/", "detector_weights", "--modalities text,audio")
    )
    assert {folder.name for folder in (tmp_path / "cache").glob("*/*")} <= {"digests", "probe"}
