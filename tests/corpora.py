"""Small corpora in the real layouts."""

import random

import numpy as np
import pytest
from conftest import write
from media import CUES, clip, pictures, sound, write_media

from erc_pipeline.extractors.base import RATE
from erc_pipeline.inputs.corpora.meld import CLIP_FOLDERS

HEADER = "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode,StartTime,EndTime\n"


@pytest.fixture(scope="module")
def meld(tmp_path_factory):
    root = tmp_path_factory.mktemp("MELD.Raw")
    for line, split in enumerate(CLIP_FOLDERS):
        rows = [
            f'1,It\x92s {split} {n}.,A{n % 2},joy,positive,0,{n},1,1,"0:16:10,000","00:16:12,500"\n' for n in (10, 0, 2)
        ]
        write(root / ("deeper" if split == "train" else "") / f"{split}_sent_emo.csv", HEADER + "".join(rows))
        clip(root / CLIP_FOLDERS[split] / ("inner" if split == "dev" else "") / "dia0_utt0.mp4", line)
    test = root / CLIP_FOLDERS["test"]
    write(root / "train_splits/dia0_utt2.mp4", b"corrupt" * 50)
    write(test / "._dia0_utt0.mp4", b"stub")
    write_media(test / "dia0_utt2.mp4", np.tile(sound(3), 3))
    clip(test / "final_videos_testdia0_utt2.mp4", 3)
    write_media(test / "dia0_utt10.mp4", np.zeros(70 * RATE))
    return root


@pytest.fixture(scope="module")
def iemocap(tmp_path_factory):
    root = tmp_path_factory.mktemp("IEMOCAP_full_release")
    for session, name in ((1, "Ses01F_impro01"), (2, "Ses02M_impro01"), (5, "Ses05F_script01_1")):
        folder = root / f"Session{session}/dialog"
        left, right = name[5], "FM".replace(name[5], "")
        said = [(left, "neu", 0, 2.5), (right, "hap", 2.7, 5), (left, "xxx", 5, 5.2), (right, "fru", 0.2, 2.4)]
        keys = [f"{name}_{sex}00{index}" for index, (sex, *_) in enumerate(said)]
        lines = [
            f"{key} [{a:08.4f}-{b:08.4f}]: {CUES[session].text} {x}"
            for key, (_, x, a, b) in zip(keys, said, strict=True)
        ]
        write(folder / f"transcriptions/{name}.txt", "\n".join([*lines, "M: [BREATHING]", f"{name}_FXX0 [1.0-2.0]: x"]))
        labels = [
            f"[{a:.4f} - {b:.4f}]\t{key}\t{x}\t[2.5, 2.5, 2.5]\nC-E2:\tNeutral;"
            for key, (_, x, a, b) in zip(keys, said, strict=True)
        ]
        write(folder / f"EmoEvaluation/{name}.txt", "\n\n".join(labels))
        write_media(folder / f"wav/{name}.wav", np.r_[sound(0), sound(1)])
        write_media(folder / f"avi/DivX/{name}.avi", frames=pictures(0) + pictures(1), video_codec="mpeg2video")
    return root


LINES = {"Warm": ["I love it.", "How lovely."], "Cold": ["Go away.", "I hate this."], "Flat": ["It is Monday."]}


def corpus(file, dialogues=30, previous=False, seed=0):
    """The label is told by an utterance's own words, or only by those of the turn before."""
    rng, rows = random.Random(seed), ["dialogue,speaker,text,emotion,split"]
    for dialogue in range(dialogues):
        kinds = rng.choices(list(LINES), k=rng.randint(5, 8))
        for index, kind in enumerate(kinds):
            label = (kinds[index - 1] if index else "") if previous else rng.choice([kind, kind, kind.upper(), ""])
            split = "test" if dialogue % 5 == 0 else "train"
            rows.append(f"{dialogue},{'AB'[index % 2]},{rng.choice(LINES[kind])},{label},{split}")
    return write(file, "\n".join(rows))
