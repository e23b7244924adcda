"""Extractors by the names that presets use: ours, installed plug-ins, and classes of the running program."""

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.subclasses import defined_subclass, name_of
from erc_pipeline.extractors.audio.extractors import OpenSmile, TransformerAudio, Voice, WhisperLayers
from erc_pipeline.extractors.base import AudioExtractor, Extractor, TextExtractor, VisualExtractor, plug_ins
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.extractors.text.extractors import DialogueText, SentenceText, TransformerText
from erc_pipeline.extractors.visual.extractors import DenseNetFace, Expression, FerPlus, TransformerFace

KINDS: dict[str, type[Extractor]] = {"text": TextExtractor, "audio": AudioExtractor, "visual": VisualExtractor}
VECTORS: dict[str, type[Extractor]] = {"table": Table, "given": Given}
BUILT_IN: dict[str, dict[str, type[Extractor]]] = {
    "text": {"dialogue": DialogueText, "transformer": TransformerText, "sentence": SentenceText, **VECTORS},
    "audio": {
        "opensmile": OpenSmile,
        "whisper": WhisperLayers,
        "voice": Voice,
        "transformer": TransformerAudio,
        **VECTORS,
    },
    "visual": {
        "ferplus": FerPlus,
        "expression": Expression,
        "densenet": DenseNetFace,
        "transformer": TransformerFace,
        **VECTORS,
    },
}


def extractor_class(name: str, modality: str, package: str | None = None) -> type[Extractor]:
    """`package` is where a model's plug-in came from."""
    if name in BUILT_IN[modality]:
        return BUILT_IN[modality][name]
    if name in (installed := plug_ins()):
        try:
            found: type[Extractor] | None = installed[name].load()
        except (ImportError, AttributeError) as error:
            raise ErcError(f"the plug-in {name!r} is installed, but cannot be imported ({error})") from error
    else:
        others = (names[name] for names in BUILT_IN.values() if name in names)
        found = next(others, None) or defined_subclass(Extractor, name)
    if not found and package:
        raise ErcError(f"its {modality} extractor {name!r} is a plug-in from the package {package}; install that")
    if not found:
        raise ErcError(
            f"there is no extractor {name!r}; install the plug-in that has it, define its class first "
            f"in Python, or choose from {', '.join([*BUILT_IN[modality], *installed])}"
        )
    if not issubclass(found, (KINDS[modality], Table, Given)):
        raise ErcError(f"the extractor {name!r} does not read {modality}")
    return found


def package_of(name: str, modality: str) -> str | None:
    point = None if name in BUILT_IN[modality] else plug_ins().get(name)
    return point.dist.name if point and point.dist else None


def identify(extractor: Extractor) -> tuple[str, str]:
    """An extractor object's modality, and the name that finds its class again."""
    kind = type(extractor)
    modality = next((modality for modality, base in KINDS.items() if isinstance(extractor, base)), None)
    if not modality:
        raise ErcError(
            f"`extractors` takes instances of TextExtractor, AudioExtractor or VisualExtractor, not {extractor!r}."
        )
    names = [name for name, built_in in BUILT_IN[modality].items() if built_in is kind]
    names += [name for name, point in plug_ins().items() if point.value == f"{kind.__module__}:{kind.__name__}"]
    return modality, names[0] if names else name_of(kind)
