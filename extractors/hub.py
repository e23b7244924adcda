"""Pretrained weights, from the Hugging Face hub or a folder that the user names."""

import json
import logging
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import folder_digest
from erc_pipeline.core.results import Json
from erc_pipeline.extractors.base import Extractor

log = logging.getLogger("erc_pipeline")

# Settings, vocabularies and safetensors only: nothing that is fetched can run code.
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "*/model.safetensors"]
VARIANTS = ["model.*.safetensors"]  # the same weights again, such as model.fp32-00001-of-00002.safetensors
DOWNLOAD_MEGABYTES = {
    "FacebookAI/roberta-large": 1420,
    "FacebookAI/xlm-roberta-large": 2260,
    "FacebookAI/roberta-base": 500,
    "openai/whisper-tiny": 150,
    "openai/whisper-base": 290,
    "openai/whisper-small": 970,
    "sentence-transformers/paraphrase-distilroberta-base-v1": 330,
    "timm/densenet121.ra_in1k": 32,
}
# A model's settings could otherwise name Python files, pickles or attention kernels to fetch and run.
NO_CODE = {"trust_remote_code": False, "use_safetensors": True, "attn_implementation": "eager"}
UNUSED_WEIGHTS = ("pooler.", "masked_spec_embed")  # a task's checkpoint may lack them
YUNET = "opencv/face_detection_yunet", "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
YUNET_FILE = "face_detection_yunet_2023mar.onnx"
FOLDER_REVISION = "folder-"


def model_folder(name: str, revision: str | None = None, files: list[str] = FILES, needs: str = "config.json") -> Path:
    """The model on disk. The hub client's listing of its files says what is missing, and that is downloaded."""
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise ErcError(f"{name}: this model folder does not exist.")
        return Path(name)
    from huggingface_hub import constants, get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    snapshot = partial(snapshot_download, name, revision=revision, allow_patterns=files, ignore_patterns=VARIANTS)

    def known_complete() -> Path | None:
        with suppress(OSError, ValueError, CachedRepoTreeNotFoundError):
            get_cached_repo_tree(name, revision=revision)  # without a listing, any folder would pass for complete
            return Path(str(snapshot(local_files_only=True)))
        return None

    if folder := known_complete():
        return folder
    size = f" (up to {DOWNLOAD_MEGABYTES[name]:,} MB)" if name in DOWNLOAD_MEGABYTES else ""
    if not constants.HF_HUB_OFFLINE:
        log.info(f"Downloading {name}{size} from huggingface.co. This happens once.")
    try:
        folder = Path(str(snapshot()))
        if not (folder / needs).exists() and not known_complete():  # offline, the client returns whatever is there
            raise FileNotFoundError(f"{needs} is missing")
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise ErcError(
            f"The model {name} is not whole on disk, and could not be downloaded ({str(error).splitlines()[0]}). "
            f"Check the name, then run this once with a network, or `hf download {name}`."
        ) from error
    return folder


def yunet_weights(weights: Path | None) -> Path:
    """The ONNX file that OpenCV runs."""
    if weights and not weights.is_file():
        raise ErcError(f"{weights}: no such file; check detector_weights in the preset.")
    try:
        return weights or model_folder(*YUNET, [YUNET_FILE], YUNET_FILE) / YUNET_FILE
    except ErcError as error:
        raise ErcError(
            f"Finding faces needs YuNet. {error} Or get {YUNET_FILE} from OpenCV's model zoo, name it as "
            "detector_weights under [visual] in a preset, and give --preset. Or give --modalities text,audio."
        ) from error


def settings_of(folder: Path) -> Json:
    config: Json = json.loads((folder / "config.json").read_bytes())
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
    if revision and len(revision) == 40:
        return revision
    from huggingface_hub import constants

    # The rest of the hub client takes longer to import than a cached run does.
    reference = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "refs", revision or "main")
    return reference.read_text() if reference.is_file() else model_folder(name, revision).name


def quiet_transformers() -> None:
    from transformers.utils import logging as transformers_logging

    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()


def pretrained(folder: Path, **overrides: object) -> Any:
    """The folder's transformers model, in float32."""
    from transformers import AutoModel

    quiet_transformers()
    network, report = AutoModel.from_pretrained(
        folder, dtype="float32", output_loading_info=True, **NO_CODE, **overrides
    )
    if absent := [name for name in report["missing_keys"] if not name.startswith(UNUSED_WEIGHTS)]:
        raise ValueError(f"{folder} has no weight {min(absent)}.")
    return network.requires_grad_(False)


class Pretrained(Extractor):
    needs: ClassVar[str] = "config.json"  # offline, a download that lacks this file is known to be partial
    model: str
    revision: str | None = None

    def pinned(self) -> Self:
        return self.model_copy(update={"revision": exact_revision(self.model, self.revision)})

    def folder(self) -> Path:
        return model_folder(self.model, self.revision, needs=self.needs)
