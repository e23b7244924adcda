"""Extractors by the names that presets use."""

from erc_pipeline.core.errors import ErcError
from erc_pipeline.extractors.audio.extractors import OpenSmile, Voice, WhisperLayers
from erc_pipeline.extractors.base import AudioExtractor, Extractor, TextExtractor, VisualExtractor
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.extractors.text.extractors import DialogueText, SentenceText, TransformerText
from erc_pipeline.extractors.visual.extractors import DenseNetFace, Expression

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


def extractor_class(name: str, modality: str) -> type[Extractor]:
    if not (found := BUILT_IN.get(name)):
        from importlib.metadata import entry_points

        installed = entry_points(group=ENTRY_POINT_GROUP)
        if name not in installed.names:
            raise ErcError(f"there is no extractor {name!r}; choose from {', '.join([*BUILT_IN, *installed.names])}")
        found = installed[name].load()
    if not issubclass(found, (KINDS[modality], Table, Given)):
        raise ErcError(f"the extractor {name!r} does not read {modality}")
    return found
