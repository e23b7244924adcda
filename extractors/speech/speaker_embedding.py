"""Speaker embeddings along an utterance, for diarization."""

from pathlib import Path

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Vectors
from erc_pipeline.extractors.base import WEIGHTS, Samples, with_weights

SPEAKER_WEIGHTS = WEIGHTS / "speakers.safetensors"


def speaker_embeddings(samples: Samples, published: Path | None, runtime: Runtime) -> Vectors:
    """(pieces, size)"""
    if published:
        from erc_pipeline.extractors.speech.speaker_onnx import OnnxSpeakerModel

        key = (published, published.stat().st_mtime_ns)
        return runtime.once(key, lambda: OnnxSpeakerModel(published, runtime.cores)).along(samples)
    from erc_pipeline.extractors.speech.speaker_network import SpeakerNetwork

    network = runtime.once(SPEAKER_WEIGHTS, lambda: with_weights(SpeakerNetwork(), SPEAKER_WEIGHTS).to(runtime.device))
    return network.embed(samples).cpu().numpy()
