"""The whole graph. Each stage is given the results that it depends on, so its edges are the variables below.

probe → channels → speech → words → second pass → utterances → voices → speakers → language ─┬→ text ───┐
                                                                                             ├→ audio ──┼→ labels
                                                                                             └→ visual ─┘
"""

from pathlib import Path
from typing import Any

from erc_pipeline.config.options import Options
from erc_pipeline.config.presets import Preset
from erc_pipeline.core.records import Corpus
from erc_pipeline.dag.runner import Pending, Run
from erc_pipeline.extractors.base import AudioExtractor, TextExtractor, VisualExtractor
from erc_pipeline.extractors.speech.diarization import OURS, PUBLISHED
from erc_pipeline.extractors.speech.recognition import Recogniser
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.inputs.transcripts.timed_text import language_code
from erc_pipeline.model.checkpoint import Checkpoint
from erc_pipeline.stages.base import VectorResult, attach
from erc_pipeline.stages.given import given_vectors
from erc_pipeline.stages.labels import LabelsStage
from erc_pipeline.stages.language import LanguageStage
from erc_pipeline.stages.media import AudioStage, VisualStage, require_face_detector
from erc_pipeline.stages.microphones import MicrophonesStage
from erc_pipeline.stages.probe import Media, ProbeStage, apply_media
from erc_pipeline.stages.speakers import SpeakersStage, VoicesStage, name_speakers, to_diarize
from erc_pipeline.stages.speech import (
    QuietSpeechStage,
    SecondPassStage,
    SpeechStage,
    WordsStage,
    evened,
    misidentified,
    to_recognise,
    untranscribed,
)
from erc_pipeline.stages.text import TextStage, masked_text
from erc_pipeline.stages.utterances import make_utterances


def find_utterances(run: Run, corpus: Corpus, options: Options, preset: Preset, every_file: bool = False) -> Media:
    """Give every dialogue its utterances, with their words, times and speakers."""
    track, recogniser = options.track, Recogniser.named(options.whisper, language_code(options.language))
    media = run(ProbeStage(track, every_file, twins=every_file or list(preset.extractors) != ["text"]), corpus)
    apply_media(corpus, media)
    corpus.use_track(track)
    if run.only is None:
        require_face_detector(corpus, media, preset)
    microphones = run(MicrophonesStage(track), corpus)
    streams = untranscribed(corpus, microphones, track, rows="text" in preset.extractors)
    speech = run(SpeechStage(), streams)
    speech = evened(speech, run(QuietSpeechStage(), speech), microphones)
    words = run(WordsStage(recogniser), dict.fromkeys(to_recognise(speech), recogniser.language))
    words |= run(SecondPassStage(recogniser), misidentified(words))
    make_utterances(corpus, streams, speech, words, microphones)
    corpus.use_track(track)
    speaker_model = Path(options.speaker_model).absolute() if options.speaker_model else None
    embeddings = run(VoicesStage(speaker_model), to_diarize(corpus, options.speakers))
    clusters = run(SpeakersStage(options.speakers, PUBLISHED if speaker_model else OURS), (corpus, embeddings))
    name_speakers(corpus, clusters, options.speakers)
    return media


def find_languages(run: Run, corpus: Corpus) -> None:
    for utterance, language in run(LanguageStage(), corpus).items():
        utterance.language = language


def find_vectors(run: Run, corpus: Corpus, preset: Preset) -> None:
    """Give every utterance a vector of each modality, or the reason why it has none. The three stages overlap."""
    started: dict[str, Pending[Any, VectorResult]] = {}
    for modality, extractor in preset.extractors.items():
        match extractor:
            case TextExtractor():
                attach("text", masked_text(corpus, extractor))
                started[modality] = run.start(TextStage(extractor), corpus)
            case AudioExtractor():
                started[modality] = run.start(AudioStage(extractor), list(corpus.utterances()))
            case VisualExtractor():
                started[modality] = run.start(VisualStage(extractor), list(corpus.utterances()))
            case Table() | Given():
                attach(modality, given_vectors(corpus, modality, extractor))
    for modality, pending in started.items():
        attach(modality, run.result(pending))
    corpus.mask_rest(preset.extractors, "no recording")


def find_labels(run: Run, corpus: Corpus, checkpoint: Checkpoint) -> None:
    for utterance, answer in run(LabelsStage(checkpoint), corpus).items():
        utterance.probabilities, utterance.affect = answer
