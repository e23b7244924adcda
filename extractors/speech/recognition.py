"""Speech to timed words, with Whisper on CTranslate2."""

import logging
import zlib
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.networks.conversion import converted
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.extractors.base import RATE, Samples
from erc_pipeline.extractors.hub import Pretrained, quiet_transformers
from erc_pipeline.extractors.media.levels import FRAME, frame_levels

log = logging.getLogger("erc_pipeline")

SIZES = {
    "tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "medium": None,
    "large-v3": None,
    "large-v3-turbo": None,
}
REPETITIVE = 2.4  # Whisper's own bound on how well real text compresses
MOST_TOKENS = 224  # that CTranslate2 generates: half of `max_length`
SHORTEST_TO_HALVE = 3.0  # seconds
UNPUNCTUATED = 18  # words to a sentence
SURE_OF_LANGUAGE = 0.05  # English is kept unless it is this many times as likely as the best, or less


class Recogniser(Pretrained):
    imports: ClassVar[tuple[str, ...]] = ("faster_whisper",)
    needs: ClassVar[str] = "preprocessor_config.json"
    language: str | None = None  # None finds it

    @staticmethod
    def named(name: str, language: str | None) -> "Recogniser":
        """From one of Whisper's sizes, a model on the hub, or a folder."""
        if name in SIZES:
            return Recogniser(model=f"openai/whisper-{name}", revision=SIZES[name], language=language)
        if not Path(name).is_dir() and "/" not in name:
            raise ErcError(f"There is no Whisper size {name!r}. Choose from {', '.join(SIZES)}, or give a folder.")
        return Recogniser(model=str(Path(name).resolve()) if Path(name).is_dir() else name, language=language)

    def converted(self, runtime: Runtime) -> Path:
        """OpenAI's weights in CTranslate2's format."""

        def convert(folder: Path) -> None:
            from ctranslate2.converters import TransformersConverter

            quiet_transformers()
            converter = TransformersConverter(str(self.folder()), copy_files=["tokenizer.json", self.needs])
            converter.convert(str(folder), quantization="int8")

        return converted(runtime.stores, self.model, digest("recogniser", self.model, self.revision), convert)

    def load(self, runtime: Runtime) -> Any:
        import ctranslate2
        from faster_whisper import WhisperModel

        whisper_on = partial(WhisperModel, str(self.converted(runtime)), compute_type="int8", cpu_threads=runtime.cores)
        if runtime.requested_device in ("auto", "cuda") and ctranslate2.get_cuda_device_count():
            try:  # CTranslate2 needs CUDA libraries of its own, and looks for them only when it first computes
                whisper = whisper_on("cuda")
                whisper.encode(np.zeros((whisper.model.n_mels, 3000), np.float32))
                return whisper
            except (RuntimeError, ValueError) as error:
                log.info(f"Speech recognition runs on the CPU, as it cannot use the GPU: {error}")
        return whisper_on("cpu")

    def words(self, samples: Samples, language: str | None, runtime: Runtime) -> dict[str, Any]:
        """The language and the [start, end, word] of at most 30 s. One pass of the encoder serves all three."""
        from faster_whisper.audio import pad_or_trim
        from faster_whisper.tokenizer import Tokenizer
        from faster_whisper.transcribe import get_suppressed_tokens

        whisper = runtime.once(("recogniser", self.model, self.revision), lambda: self.load(runtime))
        features = whisper.feature_extractor(samples)[:, :-1]
        encoded = whisper.encode(pad_or_trim(features))
        language = language or spoken_language(whisper, encoded)
        if language not in whisper.supported_languages:
            raise ErcError(f"{self.model} knows no language '{language}'. Give a code such as en, de or ja.")
        tokenizer = Tokenizer(whisper.hf_tokenizer, whisper.model.is_multilingual, "transcribe", language)
        prompt, no_repeats = [*tokenizer.sot_sequence, tokenizer.no_timestamps], 0
        # A tighter bound cuts a loop short. Other scripts take several times as many tokens as English.
        most = min(MOST_TOKENS, 40 + features.shape[1] // 10) if language == "en" else MOST_TOKENS
        for _ in range(2):
            [result] = whisper.model.generate(
                encoded,
                [prompt],
                beam_size=1,
                max_length=2 * most,
                no_repeat_ngram_size=no_repeats,
                suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
                return_scores=True,
                return_no_speech_prob=True,
            )
            tokens = [token for token in result.sequences_ids[0] if token < tokenizer.eot]
            text = tokenizer.decode(tokens)
            if len(text) > REPETITIVE * len(zlib.compress(text.encode())):  # by letters, as Hindi's take 3 bytes each
                no_repeats = 3
            elif language == "en" and len(text.split()) > UNPUNCTUATED * (1 + sum(map(text.count, ".?!"))):
                # Utterances are cut at sentence ends, and Whisper follows the style of what came before.
                prompt = [tokenizer.sot_prev, *tokenizer.encode(" Okay. So, what do you think? Well, yes."), *prompt]
            else:
                break
        if len(result.sequences_ids[0]) >= most - 1 and len(samples) > SHORTEST_TO_HALVE * RATE:
            cut = pause_near_middle(samples)
            first, second = (self.words(half, language, runtime)["words"] for half in np.split(samples, [cut]))
            return {"language": language, "words": first + [[a + cut / RATE, b + cut / RATE, x] for a, b, x in second]}
        if not tokens or (result.no_speech_prob > 0.6 and result.scores[0] < -0.8):
            return {"language": language, "words": []}
        [aligned] = whisper.find_alignment(tokenizer, [tokens], encoded, features.shape[1])
        return {"language": language, "words": [[float(w["start"]), float(w["end"]), w["word"]] for w in aligned]}


def pause_near_middle(samples: Samples) -> int:
    levels = np.convolve(frame_levels(samples), np.ones(9), "same")
    third = len(levels) // 3
    return (third + int(levels[third:-third].argmin())) * FRAME


def spoken_language(whisper: Any, encoded: Any) -> str:
    if not whisper.model.is_multilingual:
        return "en"
    chances: dict[str, float] = {token[2:-2]: chance for token, chance in whisper.model.detect_language(encoded)[0]}
    best = max(chances, key=chances.__getitem__)
    return best if chances["en"] <= SURE_OF_LANGUAGE * chances[best] else "en"
