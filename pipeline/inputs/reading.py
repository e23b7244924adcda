"""Choose the reader for each input, and join what they find into one corpus."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.limits import MAX_DIALOGUE_UTTERANCES, MAX_UTTERANCE_CHARACTERS
from erc_pipeline.core.records import Corpus, Dialogue, MemoryFile
from erc_pipeline.inputs import manifest
from erc_pipeline.inputs.corpora import meld
from erc_pipeline.inputs.corpora.feature_files import PICKLE_SUFFIXES, read_feature_file
from erc_pipeline.inputs.corpora.iemocap import iemocap_transcripts, read_iemocap
from erc_pipeline.inputs.discovery import (
    CLIP,
    join_sides,
    passed_over_notes,
    read_clips,
    read_folder,
    read_recording,
    transcript_alone,
    visible,
)
from erc_pipeline.inputs.memory import Rows
from erc_pipeline.inputs.numbers import seconds
from erc_pipeline.inputs.sidecars import Sidecars, named_transcript
from erc_pipeline.inputs.tables import TABLE_SUFFIXES, Table, read_table
from erc_pipeline.inputs.transcripts.reading import READERS
from erc_pipeline.inputs.transcripts.timed_text import SEGMENT_COLUMNS, counts_milliseconds

NOT_RECORDINGS = (*PICKLE_SUFFIXES, *READERS)


def read_other(path: Path, corpus: Corpus) -> list[Dialogue]:
    """Anything but a single recording."""
    if path.is_dir():
        if meld.meld_tables(path):
            return meld.read_meld(path, corpus)
        return read_iemocap(path, corpus) if iemocap_transcripts(path) else read_folder(path, corpus)
    if path.suffix.lower() in PICKLE_SUFFIXES:
        return read_feature_file(path, corpus)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return [transcript_alone(path, named_transcript(path, corpus), path.stem)]
    corpus.inputs.add(path)
    table = read_table(path, manifest.COLUMNS | meld.COLUMNS, manifest.NEEDED | {"utterance"})
    corpus.notes += [
        f"{path}: the sheet {name!r} lacks the others' header, and is not read." for name in table.unread_sheets
    ]
    if table.names.keys() <= SEGMENT_COLUMNS and counts_milliseconds(path, table):
        return [transcript_alone(path, named_transcript(path, corpus), path.stem)]
    return read_rows(path, table, corpus)


def read_rows(path: Path, table: Table, corpus: Corpus) -> list[Dialogue]:
    if counts_milliseconds(path, table):
        corpus.notes.append(f"{path}: its times are read as milliseconds.")
        for _, row in table.rows:
            row |= {name: str(seconds(row[name]) / 1000) for name in ("start", "end") if row[name]}
    if table.names.keys() >= meld.COLUMNS:
        return meld.read_meld_table(path, table, path.parent, corpus)
    if not table.names.keys() & manifest.NEEDED:
        raise FileError(path, "has no column 'file' or 'text'; rename the one that holds the words to 'text'")
    return manifest.read_manifest(path, table)


def read_memory(
    source: Rows | MemoryFile, corpus: Corpus, transcript: Path | None, rttm: Path | None
) -> list[Dialogue]:
    if isinstance(source, MemoryFile):
        return within_limits(
            [read_recording(source, source.name, Sidecars(Path(), []), corpus, transcript, rttm)], source
        )
    dialogues = read_rows(source.name, source.table, corpus)
    source.attach_audio(dialogues)
    return within_limits(dialogues, source.name)


def within_limits(dialogues: list[Dialogue], path: Path) -> list[Dialogue]:
    for dialogue in dialogues:
        if len(dialogue.utterances) > MAX_DIALOGUE_UTTERANCES:
            raise FileError(path, f"one dialogue is past the limit of {MAX_DIALOGUE_UTTERANCES:,} utterances; split it")
        for utterance in dialogue.utterances:
            if len(utterance.text or "") > MAX_UTTERANCE_CHARACTERS:
                limit = f"{MAX_UTTERANCE_CHARACTERS:,} characters"
                raise FileError(path, f"an utterance ({utterance.place}) is past the limit of {limit}; split it")
    return dialogues


def make_ids_unique(dialogues: Sequence[Dialogue]) -> None:
    counts = Counter(dialogue.id.casefold() for dialogue in dialogues)
    taken = {name for name, count in counts.items() if count == 1}
    numbers: Counter[str] = Counter()
    for dialogue in dialogues:
        if counts[dialogue.id.casefold()] > 1:
            name = dialogue.id = f"{dialogue.split}_{dialogue.id}" if dialogue.split else dialogue.id
            while dialogue.id.casefold() in taken:
                numbers[name] += 1
                dialogue.id = f"{name}-{numbers[name] + 1}"
            taken.add(dialogue.id.casefold())


def read_inputs(inputs: Sequence[Path | Rows], transcript: Path | None = None, rttm: Path | None = None) -> Corpus:
    inputs = list({x if isinstance(x, Rows | MemoryFile) else os.path.abspath(x): x for x in inputs}.values())  # noqa: PTH100
    in_memory = [source for source in inputs if isinstance(source, Rows | MemoryFile)]
    paths = [source for source in inputs if not isinstance(source, Rows | MemoryFile)]
    recordings = {path for path in paths if not path.is_dir() and path.suffix.lower() not in NOT_RECORDINGS}
    if not inputs:
        raise ErcError("Give at least one input.")
    if (transcript or rttm) and (len(inputs) > 1 or not (recordings or isinstance(inputs[0], MemoryFile))):
        raise ErcError("--transcript and --rttm go with one recording. For several, name each after its recording.")
    if transcript and transcript.suffix.lower() == ".rttm":
        transcript, rttm = None, transcript
    corpus = Corpus()
    sidecars: dict[Path, Sidecars] = {}
    clips: dict[Path, list[Path]] = {}  # a shell's dia*.mp4 means what their folder would
    for path in paths:
        if path in recordings and CLIP.fullmatch(path.stem) and len(paths) > 1:
            clips.setdefault(path.parent, []).append(path)
    # Recordings first: `talk.*` names one with its transcript, and that is one dialogue.
    by_path: dict[Path | Rows, list[Dialogue]] = {x: read_memory(x, corpus, transcript, rttm) for x in in_memory}
    for path in sorted(paths, key=lambda path: path not in recordings):
        try:
            if path in corpus.inputs:
                continue
            if not path.exists():
                raise FileError(path, "no such file or folder; check the path")
            if path not in recordings:
                found = read_other(path, corpus)
            else:
                folder = path.parent
                if folder not in sidecars:
                    sidecars[folder] = Sidecars(folder, visible([file.name for file in folder.iterdir()]))
                if folder in clips and CLIP.fullmatch(path.stem):
                    ordered = [folder / name for name in visible([clip.name for clip in clips[folder]])]
                    found, clips[folder] = read_clips(ordered, "", sidecars[folder], corpus), []
                else:
                    found = [read_recording(path, path.stem, sidecars[folder], corpus, transcript, rttm)]
            by_path[path] = within_limits(found, path)
        except FileError as error:
            corpus.fail(error)
        except OSError as error:
            corpus.fail(FileError(path, f"cannot be read ({error.strerror})"))
    dialogues = [dialogue for source in inputs for dialogue in by_path.get(source, ())]
    corpus.dialogues = corpus.as_read = join_sides(dialogues, corpus)
    corpus.notes += passed_over_notes(corpus)
    make_ids_unique(corpus.dialogues)
    return corpus
