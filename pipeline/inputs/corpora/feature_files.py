"""The pickled feature files that ERC papers share, read without running any code in them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Corpus, Dialogue, Utterance
from erc_pipeline.core.results import Json
from erc_pipeline.core.text_files import tidy
from erc_pipeline.inputs.corpora import iemocap, meld

PICKLE_SUFFIXES = (".pkl", ".pickle")
NUMPY_NAMES = {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"}
NUMPY_MODULES = {"numpy", *(f"numpy.{core}.{name}" for core in ("core", "_core") for name in ("multiarray", "numeric"))}
PLAIN = {("_codecs", "encode"), ("collections", "OrderedDict")} | {
    (module, name) for module in ("builtins", "__builtin__") for name in ("set", "frozenset", "bytes")
}


class ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module in NUMPY_MODULES and name in NUMPY_NAMES:
            return super().find_class(module.replace("numpy.core", "numpy._core"), name)
        if (module, name) in PLAIN:
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only arrays and plain containers are read")


def dialogues_of(fields: Any, record: Json, file: Path, corpus: Corpus) -> list[Dialogue]:
    """The families differ in how many vector fields lie between the labels and the sentences."""
    ids, speakers, labels = fields[:3]
    first_split = next(index for index in range(3, len(fields)) if not isinstance(fields[index], dict))
    *vectors, sentences = fields[3:first_split]
    train, test = fields[first_split : first_split + 2]
    # SDT keeps RoBERTa's last four layers, and uses the first of them.
    by_modality = dict(
        zip(("text", "audio", "visual"), [vectors[0], *vectors[4 if len(vectors) > 3 else 1 :]], strict=False)
    )
    by_sex = all(isinstance(speaker, str) for key in speakers for speaker in speakers[key])
    highest = max(int(label) for key in labels for label in labels[key])
    names = iemocap.LABELS[: 4 if highest < 4 else 6] if by_sex else meld.LABELS
    corpus.labels = record.get("labels") or (names if highest < len(names) else list(map(str, range(highest + 1))))
    corpus.kind = record.get("corpus") if record else "iemocap" if by_sex else "meld"
    dialogues = []
    for split, keys in (("train", set(train)), ("test", set(test))):
        for key in (key for key in ids if key in keys):
            dialogue = Dialogue(str(key), split=split)
            for index, name in enumerate(ids[key]):
                speaker, label = speakers[key][index], int(labels[key][index])
                text, speaker = tidy(str(sentences[key][index])), str(speaker if by_sex else np.argmax(speaker))
                row = Utterance(str(name), text, speaker, corpus.labels[label] if label >= 0 else None)
                given = {modality: np.asarray(x[key][index], np.float32).ravel() for modality, x in by_modality.items()}
                row.given = {modality: vector for modality, vector in given.items() if vector.any()}  # zeros mean none
                row.place = f"{file}, {key} {name}"
                dialogue.utterances.append(row)
            dialogues.append(dialogue)
    return dialogues


def read_feature_file(file: Path, corpus: Corpus) -> list[Dialogue]:
    corpus.inputs.add(file)
    try:
        with file.open("rb") as stream:
            fields = ArraysOnly(stream, encoding="latin1").load()
            record = ArraysOnly(stream).load() if stream.peek(1)[:1] == pickle.PROTO else {}  # in our own exports
            return dialogues_of(fields, record, file, corpus)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise FileError(file, f"not a feature file in a known layout ({error or type(error).__name__})") from error
