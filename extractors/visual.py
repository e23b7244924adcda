"""Visual extractors: the speaking face's crops in, one vector out."""

from typing import Any, ClassVar, Self

import numpy as np

from erc_pipeline.content import file_digest
from erc_pipeline.extractors.base import WEIGHTS, Runtime, SpeakingFace, Vectors, VisualExtractor
from erc_pipeline.extractors.hub import Pretrained

EXPRESSION_WEIGHTS = WEIGHTS / "expression.safetensors"
GREY = np.array([0.114, 0.587, 0.299], np.float32)


class Expression(VisualExtractor):
    """Our expression encoder, pooled over the utterance.

    The vector is the mean of its 7 scores and 960 features, then their spread, their peak, and three signs of
    quality: the face's height, the detector's confidence and the share of frames.
    """

    version: ClassVar[int] = 3
    crop_size: ClassVar[int] = 48
    weights_digest: str | None = None

    def pinned(self) -> Self:
        return self.model_copy(update={"weights_digest": file_digest(EXPRESSION_WEIGHTS)})

    def outdated(self) -> bool:
        return self != self.pinned()

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        import torch

        from erc_pipeline.extractors.expression_network import ExpressionNetwork

        network = runtime.shipped(ExpressionNetwork, EXPRESSION_WEIGHTS)
        with torch.inference_mode():
            features, scores = network.mirrored(torch.from_numpy(face.crops @ GREY).to(runtime.device))
            both = torch.cat([scores, features], 1)
            pooled = torch.cat([both.mean(0), both.std(0, correction=0), both.amax(0)]).cpu().numpy()
        return np.append(pooled, [face.height, face.confidence, face.share_of_frames]).astype(np.float32)


class DenseNetFace(Pretrained, VisualExtractor):
    """DenseNet-121's ImageNet features (1024), averaged over the face's frames."""

    crop_size: ClassVar[int] = 128
    model: str = "timm/densenet121.ra_in1k"

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        import torch

        from erc_pipeline.extractors.densenet import DenseNet

        device = runtime.device
        network: Any = runtime.once((self, device), lambda: DenseNet(self.folder() / "model.safetensors", device))
        with torch.inference_mode():
            rgb = torch.from_numpy(face.crops).to(device).flip(-1).permute(0, 3, 1, 2)
            return torch.cat([network(part) for part in rgb.split(16)]).mean(0).cpu().numpy()
