"""The language of each written line, so that it goes to a model that can read it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Corpus, Utterance
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.speech.sentences import plain_words

ENGLISH = frozenset(
    "the and you that what this it have with are not my dont your youre thats its just know yeah why how they she "
    "would about like really please thank thanks there right think".split()
)
# A short line often passes for a small neighbour of its language, so those need more evidence.
WIDESPREAD = frozenset(
    "ar bg bn cs da de el es fa fi fr he hi hr hu id it ja ko nl no pl pt ro ru sv ta te th tr uk ur vi zh".split()
)
RARE = 0.02
LIKE_ENGLISH = ("pcm", "zxx")  # Nigerian Pidgin, and no language at all
# Odds that a dialogue is not English, and that a line differs from its dialogue. Chosen on the corpora's dev splits.
DIALOGUE_ODDS, LINE_ODDS = 20, 300
SAMPLE_CHARACTERS = 4000
Chances = dict[str, float]


def may_be_foreign(text: str) -> bool:
    """Plain English needs no identifier, which takes a while to load. Nor do two words say anything."""
    words = plain_words(text)
    if sum(word in ENGLISH for word in words) >= max(1, len(words) / 8):
        return False
    return len(set(words)) > 2 or not "".join(words).isascii()


def likeliest(chances: Chances, presumed: str, odds: float) -> str:
    best = max(chances, key=chances.__getitem__)
    return best if chances[best] > odds * chances[presumed] else presumed


def languages_of(lines: Sequence[str], identify: Callable[[str], Chances]) -> list[str]:
    """A line is in its dialogue's language unless it is clearly in another."""
    main = likeliest(identify(" ".join(lines)[:SAMPLE_CHARACTERS]), "en", DIALOGUE_ODDS)
    doubtful = [main != "en" or may_be_foreign(line) for line in lines]
    return [
        likeliest(identify(x), main, LINE_ODDS) if doubt else main for x, doubt in zip(lines, doubtful, strict=True)
    ]


class LanguageStage(Stage[Corpus, list[Utterance], dict[Utterance, str]]):
    name: ClassVar[str] = "language"
    version: ClassVar[int] = 2
    stays_local: ClassVar[bool] = True

    def units(self, corpus: Corpus) -> Iterator[Unit[list[Utterance]]]:
        for dialogue in corpus.dialogues:
            # Subtitle tracks and some recognisers say "ger" or "german", where the models know "de".
            unknown = [row for row in dialogue.utterances if row.text and len(row.language or "") != 2]
            lines = [row.text or "" for row in unknown]
            if any(map(may_be_foreign, [*lines, " ".join(lines)])):
                yield Unit(unknown, lines, lines, size=len(unknown))

    def compute(self, prepared: Sequence[Sequence[str]], runtime: Runtime) -> list[Entry]:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        identifier = runtime.once("language", lambda: LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True))

        def identify(text: str) -> Chances:
            ranked = ((code, chance) for code, chance in identifier.rank(text) if code not in LIKE_ENGLISH)
            return {code: chance if code == "en" or code in WIDESPREAD else RARE * chance for code, chance in ranked}

        return [Entry(languages_of(lines, identify)) for lines in prepared]

    def result(self, entries: Iterable[tuple[list[Utterance], Entry]]) -> dict[Utterance, str]:
        """Only of dialogues that have some language other than English."""
        foreign = ((rows, entry.info) for rows, entry in entries if set(entry.info) != {"en"})
        return {row: language for rows, languages in foreign for row, language in zip(rows, languages, strict=True)}
