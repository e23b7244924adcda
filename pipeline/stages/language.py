"""The language of written dialogues, so that a model of English is not applied to another."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Corpus, Utterance
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.speech.sentences import plain_words

ENGLISH = frozenset(
    {"the", "and", "you", "that", "what", "this", "it", "have", "with", "are", "not", "my", "im", "dont"}
)
FEWEST_WORDS, SAMPLE_CHARACTERS = 8, 4000


class LanguageStage(Stage[Corpus, list[Utterance], dict[Utterance, str]]):
    name: ClassVar[str] = "language"
    stays_local: ClassVar[bool] = True

    def units(self, corpus: Corpus) -> Iterator[Unit[list[Utterance]]]:
        for dialogue in corpus.dialogues:
            unknown = [utterance for utterance in dialogue.utterances if utterance.text and not utterance.language]
            sample = " ".join(utterance.text or "" for utterance in unknown)[:SAMPLE_CHARACTERS]
            words = plain_words(sample)
            # Plain English needs no identifier, which takes a second to load. Some scripts have no spaces.
            enough = len(set(words)) >= FEWEST_WORDS or sum(ord(c) > 0x2FFF for c in sample) >= FEWEST_WORDS
            if enough and sum(word in ENGLISH for word in words) < 0.04 * len(words):
                yield Unit(unknown, sample, sample, size=len(unknown))

    def compute(self, prepared: Sequence[str], runtime: Runtime) -> list[Entry]:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        identifier = runtime.once("language", lambda: LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True))
        ranked = [dict(identifier.rank(sample)) for sample in prepared]
        return [Entry(next(iter(chances)) if chances["en"] < 0.001 else "en") for chances in ranked]

    def result(self, entries: Iterable[tuple[list[Utterance], Entry]]) -> dict[Utterance, str]:
        return {row: entry.info for rows, entry in entries for row in rows}
