"""Train the shipped model and write pipeline/models/default/. A killed run resumes from runs/default/.

python recipes/default_model.py DATA
"""

import random
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from compose import Composer, text_alone
from corpora import ROOT, RUNS, acted
from evidence import READERS, face_evidence, voice_evidence

from erc_pipeline.cache import Cache
from erc_pipeline.engine import Engine, Task
from erc_pipeline.extractors.turns import flatten
from erc_pipeline.model.training import fit, new_network
from erc_pipeline.options import Options
from erc_pipeline.records import Dialogue, Utterance
from erc_pipeline.reduction import fit_reduction
from erc_pipeline.splits import remembered
from erc_pipeline.stages.vectors import text_windows
from erc_pipeline.training import Trainer, card_of, save_model, scored

PRESET, SEED = str(ROOT / "recipes/default_model.toml"), 0
TEXT_COMPONENTS, TEXT_NOISE = 128, 1.8
FLATTENED_SHARE = 0.25
SCHEDULE = {"epochs": 20, "patience": 20, "batch_size": 16, "modality_dropout": 0.0, "averaging": 0.999}


def flattened(dialogues: Sequence[Dialogue], share: float) -> list[Dialogue]:
    rng = random.Random(SEED)
    copies = []
    for dialogue in rng.sample(dialogues, round(share * len(dialogues))):
        turns, span, _ = next(text_windows(dialogue.utterances))
        originals = iter(span)
        for part in flatten(turns, rng):
            speakers = [None if turn.speaker is None else str(turn.speaker) for turn in part]
            said = [Utterance("", t.text, who, next(originals).emotion) for t, who in zip(part, speakers, strict=True)]
            copies.append(Dialogue(dialogue.id, said))
    return copies


def heard_recordings(data: Path) -> list[Dialogue]:
    dialogues = []
    for clip in acted(data).query("not withheld").itertuples():
        dialogues.append(Dialogue("", [Utterance("0", emotion=clip.emotion)]))
        dialogues[-1].utterances[0].use_media(Path(clip.path))
    return dialogues


def main(data: Path, folder: Path) -> None:
    engine = Engine(Cache(), None, "auto", None, 120, quiet=False)
    with engine.display.shown():
        task = Task.read(engine, Options(preset=PRESET, modalities="text"), [data / "meld"])
        words = Trainer(task, SEED, None, RUNS / "default").prepare(task.corpus.dialogues)
        plain = flattened(words.train, FLATTENED_SHARE)
        task.only(plain).run(task.vector_stages(words.preset, ["text"]))
        voices, faces = voice_evidence(data), face_evidence(data, task)

    vectors = np.stack([one.vectors["text"] for one in task.only(words.train).corpus.utterances()])
    words = replace(words, reductions={"text": fit_reduction(vectors, TEXT_COMPONENTS)})
    dialogues = words.conversations([*words.train, *(one for one in plain if len(one.utterances) > 1)])
    lines = words.conversations([one for one in plain if len(one.utterances) == 1])
    dev = [text_alone(one) for one in words.conversations(words.dev)]

    whole = replace(words, reductions=words.reductions | {"audio": voices.reduction, "visual": faces.reduction})
    model = whole.preset.sections.model.model_copy(update={"dropout": 0.4})
    composer = Composer(voices, faces, TEXT_NOISE)
    settings = whole.preset.sections.training.model_copy(update=SCHEDULE)
    network = new_network(whole.dims, len(whole.labels), model, SEED)
    # The epoch is chosen on MELD's dev text together with composed dialogues, so that every modality has a say.
    mixed = [*dev, *composer.compose(words.conversations(words.dev) * 2, lines, seed=1000, blurred=False)]
    history = fit(
        network,
        lambda epoch: composer.compose(dialogues, lines, epoch),
        mixed,
        settings,
        SEED,
        report=lambda history: print(history[-1], flush=True),
    )
    card = card_of(network, whole, dev, model, history, SEED, calibrate=True)
    card.language, card.trust_floors = "en", {name: reader.floor for name, reader in READERS.items()}
    seen = remembered("train", [*words.train, *heard_recordings(data)], engine.cache.content)
    save_model(folder, network, card, whole, seen | remembered("dev", words.dev, engine.cache.content))
    print("MELD dev, text alone:", scored(network, card, dev)["weighted_f1"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), ROOT / "pipeline/models/default")
