"""Presets: TOML files that choose the extractors and the model's settings."""

import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, PositiveInt, ValidationError
from pydantic_core import ErrorDetails

from erc_pipeline.core import PACKAGE_FOLDER
from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.records import MODALITIES
from erc_pipeline.core.results import Json
from erc_pipeline.core.settings import Settings
from erc_pipeline.core.text_files import read_text
from erc_pipeline.extractors.base import Extractor
from erc_pipeline.extractors.registry import extractor_class, identify, package_of
from erc_pipeline.extractors.text.settings import AdapterSettings
from erc_pipeline.model.checkpoint import ADAPTER, MODELS
from erc_pipeline.model.settings import ModelSettings, TrainingSettings

PRESETS = PACKAGE_FOLDER / "presets"
DEFAULT, MULTILINGUAL = "default", "multilingual"  # the shipped models, and their presets
PACKAGE = "plug_in_package"  # recorded in a model, to tell its next user what to install


class CorpusSettings(Settings):
    labels: tuple[str, ...] = ()  # the classes, in order; other labels are context
    drop_other_labels: bool = False
    encode_given_text: bool = False  # read a feature file's sentences afresh


class Choice(Settings):
    extractor: str
    reduce_to: PositiveInt | None = None


class Sections(Settings):
    format: int = Field(default=1, ge=1, le=1)
    based_on: str | None = None
    text: Json | None = None
    audio: Json | None = None
    visual: Json | None = None
    adapter: AdapterSettings | None = None
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    corpus: CorpusSettings = CorpusSettings()


@dataclass(frozen=True)
class Preset:
    sections: Sections
    choices: dict[str, Choice]
    extractors: dict[str, Extractor]

    def using(self, modality: str, extractor: Extractor, name: str | None = None) -> "Preset":
        choice = Choice(extractor=name) if name else self.choices[modality]
        return replace(
            self, choices=self.choices | {modality: choice}, extractors=self.extractors | {modality: extractor}
        )

    def given(self, extractors: Iterable[Extractor]) -> "Preset":
        """With these objects in place of its own extractors of their modalities."""
        preset = self
        for extractor in extractors:
            modality, name = identify(extractor)
            preset = preset.using(modality, extractor, name)
        return replace(preset, extractors={x: preset.extractors[x] for x in MODALITIES if x in preset.extractors})

    @property
    def reduce_to(self) -> dict[str, int | None]:
        return {modality: self.choices[modality].reduce_to for modality in self.extractors}

    def having(self, **sections: object) -> "Preset":
        return replace(self, sections=self.sections.model_copy(update=sections))

    def keeping(self, modalities: Collection[str]) -> "Preset":
        return replace(self, extractors={name: kept for name, kept in self.extractors.items() if name in modalities})

    def described(self) -> Json:
        """As JSON, which `parse_preset` reads back."""
        shared = self.sections.model_dump(mode="json", exclude={"based_on", *MODALITIES})
        for modality, extractor in self.extractors.items():
            shared[modality] = self.choices[modality].model_dump() | extractor.model_dump(mode="json")
            if package := package_of(self.choices[modality].extractor, modality):
                shared[modality][PACKAGE] = package
        return shared


def located(options: Json, folder: Path) -> Json:
    """Paths in a preset are relative to it."""

    def path(name: object) -> object:
        return str((folder / Path(name).expanduser()).resolve()) if isinstance(name, str) else name

    found = dict(options)
    if isinstance(model := found.get("model"), str) and (
        model.startswith((".", "~")) or Path(str(path(model))).is_dir()
    ):
        found["model"] = path(model)
    if "adapter" in found:
        name = found["adapter"]
        found["adapter"] = MODELS / name / ADAPTER if name in (DEFAULT, MULTILINGUAL) else path(name)
    if "detector_weights" in found:
        found["detector_weights"] = path(found["detector_weights"])
    if isinstance(found.get("files"), dict):
        found["files"] = {split: path(name) for split, name in found["files"].items()}
    return found


def problem(section: tuple[str, ...], fault: ErrorDetails) -> str:
    place, message = section + fault["loc"], fault["msg"][0].lower() + fault["msg"][1:]
    if fault["type"] == "unknown_key":
        place += (fault["ctx"]["key"],)
        message = message.replace("from ", f"from {', '.join(Choice.model_fields)}, ") if section else message
    return f"{'.'.join(map(str, place))}: {message.removeprefix('value error, ')}"


def parse_preset(data: Json, file: Path) -> Preset:
    section: tuple[str, ...] = ()
    try:
        sections = Sections.model_validate(data)
        choices, extractors = {}, {}
        for modality in MODALITIES:
            if options := dict(getattr(sections, modality) or {}):
                section = (modality,)
                choices[modality] = Choice(**{key: options.pop(key) for key in Choice.model_fields if key in options})
                kind = extractor_class(choices[modality].extractor, modality, options.pop(PACKAGE, None))
                extractors[modality] = kind(**located(options, file.parent))
    except ValidationError as error:
        raise FileError(file, "; ".join(problem(section, fault) for fault in error.errors())) from error
    except ErcError as error:
        raise FileError(file, str(error)) from error
    if not extractors:
        raise FileError(file, 'names no extractor; add a [text], [audio] or [visual] section, or based_on = "light"')
    return Preset(sections, choices, extractors)


def preset_names() -> list[str]:
    return sorted(file.stem for file in PRESETS.glob("*.toml"))


def preset_data(file: Path) -> Json:
    try:
        data = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise FileError(file, f"not valid TOML: {error}") from error
    return with_base(data, file)


def with_base(data: Json, file: Path) -> Json:
    if "based_on" not in data:
        return data
    if data["based_on"] not in preset_names():
        raise FileError(file, f"based_on must be one of {', '.join(preset_names())}")
    merged = preset_data(PRESETS / f"{data['based_on']}.toml")
    for name, section in data.items():
        base = merged.get(name)
        if section is False:
            merged.pop(name, None)
        elif isinstance(base, dict) and isinstance(section, dict) and "extractor" not in section:
            # These belong to the model that they were written for.
            stale = ("revision", "adapter", "depth", "int8") if "model" in section else ()
            merged[name] = {key: value for key, value in base.items() if key not in stale} | section
        else:
            merged[name] = section
    return merged


def load_preset(name: str | Path | Json) -> Preset:
    """By name, from a TOML file, or from a dict of what that would hold."""
    if isinstance(name, dict):
        return parse_preset(with_base(name, Path("preset")), Path("preset"))
    file = PRESETS / f"{name}.toml" if str(name) in preset_names() else Path(name)
    if not file.is_file():
        raise ErcError(f"There is no preset {name}. Give a TOML file, or one of {', '.join(preset_names())}.")
    return parse_preset(preset_data(file), file)
