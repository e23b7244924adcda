"""MUStARD++'s lines: the only ones at hand that have words, a voice and a label together."""

from pathlib import Path

import pandas as pd
from corpora import training_recordings
from text_corpora import read_corpus

from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.extractors.speech.sentences import plain_words

SELECTION_SPEAKER = "Howard"  # the fusion model is not trained on his lines
CONTEXT = 3  # turns


def television(data: Path) -> list[Dialogue]:
    """Each ends in its labelled line. Those that the adapters read in MELD are left out."""
    in_meld = {tuple(plain_words(x.text or "")) for each in read_corpus(data, "meld", "train") for x in each.utterances}
    table = pd.read_csv(data / "mustard/labels.csv").dropna(subset="text")
    context, dialogues = table[table.file.isna()], []
    for clip in training_recordings(data).query("corpus == 'mustard'").itertuples():
        if tuple(plain_words(clip.text)) not in in_meld:
            before = context[context.dialogue == clip.dialogue].tail(CONTEXT).itertuples()
            last = Utterance("", clip.text, clip.speaker, clip.emotion, ratings={"arousal": (clip.arousal - 5) / 4})
            last.extra["path"] = clip.path
            dialogues.append(Dialogue("mustard", [*(Utterance("", row.text, row.speaker) for row in before), last]))
    return dialogues
