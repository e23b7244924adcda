"""Prints of the voice along an utterance, from which speakers are told apart."""

from typing import Self

from erc_pipeline.content import file_digest
from erc_pipeline.extractors.base import WEIGHTS, Extractor, Runtime, Samples, Vectors

SPEAKER_WEIGHTS = WEIGHTS / "speakers.safetensors"


class VoicePrints(Extractor):
    weights_digest: str | None = None

    def pinned(self) -> Self:
        return self.model_copy(update={"weights_digest": file_digest(SPEAKER_WEIGHTS)})

    def embed(self, samples: Samples, runtime: Runtime) -> Vectors:
        """(pieces, size)"""
        from erc_pipeline.extractors.speaker_network import SpeakerNetwork

        prints: Vectors = runtime.shipped(SpeakerNetwork, SPEAKER_WEIGHTS).prints(samples).cpu().numpy()
        return prints
