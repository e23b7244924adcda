"""Extractors by the names that presets use."""

from typing import Any

from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.audio import OpenSmile, Voice, WhisperLayers
from erc_pipeline.extractors.base import AudioExtractor, Extractor, TextExtractor, VisualExtractor
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.extractors.text import DialogueText, SentenceText, TransformerText
from erc_pipeline.extractors.visual import DenseNetFace, Expression

ENTRY_POINT_GROUP = "erc_pipeline.extractors"
BUILT_IN: dict[str, type[Extractor]] = {
    "dialogue": DialogueText,
    "transformer": TransformerText,
    "sentence": SentenceText,
    "opensmile": OpenSmile,
    "whisper": WhisperLayers,
    "voice": Voice,
    "expression": Expression,
    "densenet": DenseNetFace,
    "table": Table,
    "given": Given,
}
KINDS: dict[str, type[Extractor]] = {"text": TextExtractor, "audio": AudioExtractor, "visual": VisualExtractor}


def installed() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


def extractor_class(name: str, modality: str) -> type[Extractor]:
    if name not in BUILT_IN and name not in installed():
        raise ErcError(f"there is no extractor {name!r}; choose from {', '.join([*BUILT_IN, *installed()])}")
    found: type[Extractor] = BUILT_IN.get(name) or installed()[name].load()
    if not issubclass(found, (KINDS[modality], Table, Given)):
        raise ErcError(f"the extractor {name!r} does not read {modality}")
    return found
