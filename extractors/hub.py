"""Pretrained weights, from the Hugging Face hub or a folder that the user names."""

import json
import logging
import os
from pathlib import Path
from typing import Any, Self

from erc_pipeline.content import folder_digest
from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.base import Extractor

log = logging.getLogger("erc_pipeline")

# Settings, vocabularies and safetensors only: nothing that is fetched can run code.
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*/model.safetensors"]
DOWNLOAD_MEGABYTES = {
    "FacebookAI/roberta-large": 1420,
    "FacebookAI/roberta-base": 500,
    "openai/whisper-tiny": 150,
    "openai/whisper-base": 290,
    "openai/whisper-small": 970,
    "sentence-transformers/paraphrase-distilroberta-base-v1": 330,
    "timm/densenet121.ra_in1k": 32,
}
# A model's settings could otherwise name Python files, pickles or attention kernels to fetch and run.
NO_CODE = {"trust_remote_code": False, "use_safetensors": True, "attn_implementation": "eager"}
FOLDER_REVISION = "folder-"


def model_folder(name: str, revision: str | None = None, files: list[str] = FILES) -> Path:
    """The model on disk, downloaded if it is not there yet."""
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise ErcError(f"{name}: this model folder does not exist.")
        return Path(name)
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    reference = repository / "refs" / (revision or "main")
    folder = repository / "snapshots" / (reference.read_text() if reference.is_file() else revision or "main")
    weights = any(folder.glob("*.safetensors")) or any(folder.glob("*.onnx"))
    if weights and not any(repository.glob("blobs/*.incomplete")):
        return folder

    from huggingface_hub import snapshot_download

    size = f" ({DOWNLOAD_MEGABYTES[name]:,} MB)" if name in DOWNLOAD_MEGABYTES else ""
    log.info(f"Downloading {name}{size} from huggingface.co. This happens once.")
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=files))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise ErcError(
            f"The model {name} is not on disk and could not be downloaded ({str(error).splitlines()[0]}). "
            f"Check the name, then run this once with a network, or `hf download {name}`."
        ) from error


def settings_of(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
    return config


def exact_revision(name: str, revision: str | None) -> str:
    """A commit for a hub model; for a folder, a digest of what it holds."""
    if Path(name).is_absolute():
        found = FOLDER_REVISION + folder_digest(model_folder(name), *FILES, "*/config.json")
        if revision and revision != found:
            raise ErcError(
                f"{name} has changed since the model was trained on its vectors. Restore it, or train again."
            )
        return found
    return revision if revision and len(revision) == 40 else model_folder(name, revision).name


def quiet_transformers() -> None:
    from transformers.utils import logging as transformers_logging

    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()


class Pretrained(Extractor):
    model: str
    revision: str | None = None

    def pinned(self) -> Self:
        return self.model_copy(update={"revision": exact_revision(self.model, self.revision)})

    def folder(self) -> Path:
        return model_folder(self.model, self.revision)
