"""A trained model that is shared on the hub. The test serves one, as the hub does."""

import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import SAMPLE, cli, write

from erc_pipeline import ErcError
from erc_pipeline.model.checkpoint import MODELS

[NAME] = re.findall(r"--model (\S+/\S+)\n", (SAMPLE.parents[1] / "docs/training.md").read_text("utf-8"))
COMMIT = "a" * 40


@pytest.fixture
def hub():
    """The environment of a command whose hub holds the default model, with a program beside it, under NAME."""
    files = {file.name: file.read_bytes() for file in (MODELS / "default").glob("*.*")} | {"model.py": b"1 / 0"}
    tree = [{"type": "file", "path": n, "size": len(x), "oid": hashlib.sha1(x).hexdigest()} for n, x in files.items()]
    answers = {f"/{NAME}/resolve/{COMMIT}/{name}": data for name, data in files.items()}
    answers[f"/api/models/{NAME}/tree/{COMMIT}"] = json.dumps(tree).encode()
    for place in ("", "/revision/main", "/revision/v1"):
        answers[f"/api/models/{NAME}{place}"] = json.dumps({"id": NAME, "sha": COMMIT}).encode()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data = answers.get(self.path.partition("?")[0], b"")
            self.send_response(200 if data else 404)
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(data).hexdigest(), "Content-Length": len(data)}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        server.shutdown()


def test_a_model_is_fetched_by_name_without_its_code_and_then_works_offline(hub, pipeline, tmp_path):
    hub["HF_HUB_CACHE"] = str(tmp_path / "hub")
    lines = write(tmp_path / "a.txt", "A: I love it.\nB: Go to hell.")
    expected = [row.probabilities for row in pipeline.label(lines).utterances]
    for name, offline in ((NAME, "0"), (NAME, "1"), (f"{NAME}@v1", "0")):
        done = cli("label", lines, "--model", name, "--format", "json", env=hub | {"HF_HUB_OFFLINE": offline})
        assert done.returncode == 0, done.stderr
        assert [row["probabilities"] for row in json.loads(done.stdout)["dialogues"][0]["utterances"]] == expected
    assert not list(tmp_path.rglob("*.py"))
    assert "no folder ana/other. The model ana/other" in cli("label", lines, "--model", "ana/other", env=hub).stderr


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(pipeline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    with pytest.raises(ErcError, match="There is no model models/typo"):
        pipeline.label({"text": "Hello."}, model="models/typo")
