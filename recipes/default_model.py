"""Train the shipped model and write pipeline/checkpoints/default/. A killed run resumes from runs/default/.

python recipes/default_model.py DATA
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from compose import Composer
from corpora import ROOT, RUNS, acted
from evidence import READERS, face_evidence, voice_evidence

from erc_pipeline.config.options import Options
from erc_pipeline.config.presets import load_preset
from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.dag.cache import Cache
from erc_pipeline.dag.engine import Engine
from erc_pipeline.outputs.progress import Display
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import prepare
from erc_pipeline.workflows.training.fusion import save_model, train_fusion
from erc_pipeline.workflows.training.plan import plan_training

PRESET, SEED = str(ROOT / "recipes/default_model.toml"), 0


def acted_recordings(data: Path) -> list[Dialogue]:
    dialogues = []
    for clip in acted(data).query("not withheld").itertuples():
        dialogues.append(Dialogue("", [Utterance("0", emotion=clip.emotion)]))
        dialogues[-1].utterances[0].use_media(Path(clip.path))
    return dialogues


def main(data: Path, folder: Path, preset: str = PRESET) -> None:
    """The steps of `train` on MELD's text, with voices and faces attached to its dialogues in each epoch."""
    engine, display = Engine(Cache(), None, "auto", None, 120), Display(quiet=False)
    with display.shown():
        task = Task.read(engine, display.progress, Options(preset=preset, modalities="text"), [data / "meld"])
        plan = plan_training(task, SEED, None, RUNS / "default")
        text = prepare(task, plan, task.corpus.dialogues)
        whole = replace(text.preset, extractors=load_preset(preset).extractors | text.preset.extractors)
        voices, faces = voice_evidence(data, whole), face_evidence(data, task, whole)
        readers = {"audio": voices.reduction, "visual": faces.reduction}
        dataset = replace(text, preset=whole, reductions=text.reductions | readers)

        dialogues = text.conversations([*text.train, *(copy for copy in text.flattened if len(copy.utterances) > 1)])
        lines = text.conversations([copy for copy in text.flattened if len(copy.utterances) == 1])
        composer = Composer(voices, faces)
        # Composed dialogues help MELD's dev text to choose the epoch, so that every modality has a say.
        more_dev = composer.compose(text.conversations(text.dev) * 2, lines, seed=1000)
        epoch_data = partial(composer.compose, dialogues, lines)
        trained = train_fusion(task.run, plan, dataset, epoch_data=epoch_data, more_dev=more_dev)
    trained.card.language, trained.card.trust_floors = "en", {name: reader.floor for name, reader in READERS.items()}
    save_model(task.run, folder, trained, replace(dataset, train=[*text.train, *acted_recordings(data)]))
    print("MELD dev, text alone:", trained.scores(dataset.conversations(dataset.dev))["weighted_f1"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), ROOT / "pipeline/checkpoints/default")
