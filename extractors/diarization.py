from erc_pipeline.extractors.base import WEIGHTS

SPEAKER_WEIGHTS = WEIGHTS / "speakers.safetensors"


def group_voices(vectors, seconds, count):
    raise NotImplementedError
