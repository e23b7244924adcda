"""One `Pipeline`, as applications use it."""

from concurrent.futures import ThreadPoolExecutor

from conftest import assert_same_labels, write


def test_threads_that_share_a_pipeline_get_the_results_of_one(pipeline, fresh, tmp_path):
    texts = ["I hate you!", "What a lovely day!", "She died last night.", "What? Really?"]
    files = [write(tmp_path / f"{n}.txt", f"A: {text}\nB: Line {n}.\n" * 4) for n, text in enumerate(texts)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(fresh.label, files))
    for file, result in zip(files, together, strict=True):
        assert_same_labels(result, pipeline.label(file))
