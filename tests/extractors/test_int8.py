import numpy as np
import pytest
from media import CUES

from erc_pipeline.core.networks.conversion import ONNX_FILE
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.extractors.base import Turn
from erc_pipeline.extractors.text.extractors import DialogueText

FLOAT = DialogueText(model="sentence-transformers/all-MiniLM-L6-v2", depth=2)
INT8 = FLOAT.model_copy(update={"int8": True})
TURNS = [Turn(index % 2, cue.text) for index, cue in enumerate(CUES)]


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    made = Runtime("cpu")
    made.stores = [tmp_path_factory.mktemp("converted")]
    return made


def test_the_converted_copy_and_torch_are_both_close_to_float32(runtime):
    in_torch = Runtime("cpu")
    in_torch.on_cpu = False  # the path that a GPU takes
    [exact] = FLOAT.pinned().embed([TURNS], in_torch)
    for where in (runtime, in_torch):
        [rounded] = INT8.pinned().embed([TURNS], where)
        assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact - exact.mean(0))
    [copy] = runtime.stores[0].glob(f"*/{ONNX_FILE}")
    assert b"MatMulInteger" in copy.read_bytes()


def test_a_vector_does_not_depend_on_its_batch(runtime):
    [alone] = INT8.pinned().embed([TURNS[:2]], runtime)
    np.testing.assert_allclose(INT8.pinned().embed([TURNS, TURNS[:2], TURNS[3:]], runtime)[1], alone, atol=1e-6)
