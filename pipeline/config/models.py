"""Find a trained model by name, folder or hub repository, with the extractors that made its vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from erc_pipeline.config.presets import DEFAULT, MULTILINGUAL, Preset, load_preset, parse_preset
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.results import Json
from erc_pipeline.extractors.base import Extractor, VisualExtractor
from erc_pipeline.extractors.hub import model_folder
from erc_pipeline.extractors.table import Table
from erc_pipeline.model.checkpoint import ADAPTER, CARD, DETECTOR, MODELS, WEIGHTS, Checkpoint, shipped_or_folder

FREE_TO_DIFFER = ("reduce_to", "files", "detector_weights")
HUB_NAME = re.compile(r"(?P<repository>(?P<user>\w[\w.-]*)/\w[\w.-]*)(@(?P<revision>[\w./-]+))?", re.ASCII)


@dataclass(frozen=True)
class Model:
    name: str
    checkpoint: Checkpoint
    preset: Preset

    @property
    def version(self) -> str:
        """To cite: its name, the release that trained it, and a digest of its weights."""
        card = self.checkpoint.card
        name = Path(self.name).resolve().name if Path(self.name).is_dir() else self.name  # a path says who trained it
        return f"{name}@{card.training['release']}+{digest(card.digests)[:8]}"

    def for_other_languages(self) -> "Model | None":
        """The default model leaves them to a second one, which shares its readers of voice and face."""
        if self.checkpoint.folder != MODELS / DEFAULT:
            return None
        second = load_model(MULTILINGUAL)
        return replace(second, preset=second.preset.using("visual", self.preset.extractors["visual"]))


def differences(trained: Preset, other: Preset, modality: str) -> list[str]:
    ours = trained.described()[modality]
    theirs = other.described().get(modality, {})
    if ours["extractor"] != theirs.get("extractor"):
        return [f"{modality}.extractor is {theirs.get('extractor')!r}, not {ours['extractor']!r}"]
    names = [name for name in ours if name not in FREE_TO_DIFFER and theirs.get(name) not in (None, ours[name])]
    return [f"{modality}.{name} is {theirs[name]!r}, not {ours[name]!r}" for name in names]


def find_model(name: str | Path) -> Path:
    if (folder := shipped_or_folder(name)).is_dir():
        return folder
    # Under a folder that exists, it is a mistyped path, and the hub need not hear of it.
    if isinstance(name, str) and (hub := HUB_NAME.fullmatch(name)) and not Path(hub["user"]).is_dir():
        try:
            return model_folder(hub["repository"], hub["revision"], [CARD, WEIGHTS, ADAPTER, DETECTOR], CARD)
        except ErcError as error:
            raise ErcError(f"There is no folder {name}. {error}") from error
    raise ErcError(f"There is no model {name}. Give `default`, a folder that `train` wrote, or the hub's user/repo.")


def load_model(
    name: str | Path | None, preset_name: str | Path | Json | None = None, extractors: Sequence[Extractor] = ()
) -> Model:
    """A preset or extractors beside it must agree with it. A preset may name other tables, or another face detector."""
    name = DEFAULT if name is None else name
    folder = find_model(name)
    checkpoint = Checkpoint.load(folder)
    preset = parse_preset(checkpoint.card.preset, folder / CARD)
    if ADAPTER in checkpoint.card.digests:
        adapter = (folder / ADAPTER).absolute()
        preset = preset.using("text", preset.extractors["text"].model_copy(update={"adapter": adapter}))
    problems = [
        f"this release's {modality} extractor is not the one that it was trained on"
        for modality, extractor in preset.extractors.items()
        if extractor.version != checkpoint.card.versions[modality] or extractor.outdated()
    ]
    other = load_preset(preset_name) if preset_name else preset if extractors else None
    other = other and other.given(extractors)
    if isinstance(visual := preset.extractors.get("visual"), VisualExtractor):
        # Every build of YuNet finds the same faces. Format 1 kept a path, which another machine does not have.
        named = getattr(other and other.extractors.get("visual"), "detector_weights", None)
        stored = visual.detector_weights if visual.detector_weights and visual.detector_weights.exists() else None
        preset = preset.using("visual", visual.model_copy(update={"detector_weights": named or stored}))
    if other:
        where = (
            "among the given extractors"
            if extractors
            else f"in {'the preset' if isinstance(preset_name, dict) else preset_name}"
        )
        problems += [f"{where}, {how}" for key in preset.extractors for how in differences(preset, other, key)]
        for modality, extractor in other.extractors.items():
            if isinstance(extractor, Table) and modality in preset.extractors:
                preset = preset.using(modality, extractor)
    if problems:
        raise ErcError(f"The model {name} cannot read these vectors: {'; '.join(problems)}. Train a model on them.")
    return Model(str(name), checkpoint, preset)
