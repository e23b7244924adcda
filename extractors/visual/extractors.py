"""Visual extractors: the speaking face's crops in, one vector out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from erc_pipeline.core.hashing import digest, file_digest
from erc_pipeline.core.networks.conversion import Blueprint
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Vectors
from erc_pipeline.extractors.base import WEIGHTS, SpeakingFace, VisualExtractor, with_weights
from erc_pipeline.extractors.hub import Pretrained, pretrained
from erc_pipeline.extractors.pooling import PooledEncoder

if TYPE_CHECKING:
    from torch import nn

CROPS_IN_BATCH = 16
GREY = np.array([0.114, 0.587, 0.299], np.float32)


class Expression(VisualExtractor):
    """Our expression encoder, pooled over the utterance.

    The vector is the mean of its 7 logits and 960 features, then their standard deviation, their maximum, and
    three signs of quality: the face's height, the detector's confidence and the share of frames.
    """

    version: ClassVar[int] = 3
    imports: ClassVar[tuple[str, ...]] = ("onnxruntime",)
    crop_size: ClassVar[int] = 48
    weights: ClassVar[Path] = WEIGHTS / "expression.safetensors"
    weights_digest: str | None = None

    def pinned(self) -> Self:
        return self.model_copy(update={"weights_digest": file_digest(self.weights)})

    def outdated(self) -> bool:
        return self != self.pinned()

    def grey(self, crops: np.ndarray) -> Vectors:
        return np.asarray(crops @ GREY, np.float32)

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        def build() -> "nn.Module":
            from erc_pipeline.extractors.visual.expression_network import ExpressionNetwork

            return with_weights(ExpressionNetwork(), self.weights)

        def example(size: int) -> dict[str, np.ndarray]:
            return {"faces": 255 * np.random.default_rng(0).random((size, 48, 48), np.float32)}

        blueprint = Blueprint("the expression encoder", digest(self.weights_digest, self.version), build, example)
        network, grey = runtime.network(blueprint), self.grey(face.crops)
        frames = (network(faces=grey) + network(faces=grey[..., ::-1].copy())) / 2  # each face and its mirror image
        quality = [face.height, face.confidence, face.share_of_frames]
        return np.concatenate([frames.mean(0), frames.std(0), frames.max(0), quality], dtype=np.float32)


class FerPlus(Expression):
    """The same network, trained further on FER+'s votes and on talking faces."""

    weights: ClassVar[Path] = WEIGHTS / "ferplus.safetensors"

    def grey(self, crops: np.ndarray) -> Vectors:
        """Histogram-equalised, as its training pictures are."""
        import cv2

        return np.array([cv2.equalizeHist(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)) for crop in crops], np.float32)


class TransformerFace(PooledEncoder, VisualExtractor):
    """Any Hugging Face encoder of images, such as ViT or DINOv2: pooled within each crop, then averaged."""

    def load(self, device: str) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor

        # Named, so that the vectors are the same with and without torchvision.
        processor, network = self.processor(AutoImageProcessor, "images", backend="pil"), pretrained(self.folder())
        return processor, getattr(network, "vision_model", network).to(device)  # CLIP and SigLIP also read text

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        processor, network = runtime.once(self, lambda: self.load(runtime.device))
        vectors = []
        for first in range(0, len(face.crops), CROPS_IN_BATCH):
            rgb = list(face.crops[first : first + CROPS_IN_BATCH, ..., ::-1].copy())
            for layers in zip(*self.hidden_states(network, processor(rgb, return_tensors="pt")), strict=True):
                # A convolutional network gives (channels, height, width).
                vectors.append(self.pooled([x.reshape(len(x), -1).T if x.ndim == 3 else x for x in layers]))
        return np.asarray(np.mean(vectors, 0), np.float32)


class DenseNetFace(Pretrained, VisualExtractor):
    """DenseNet-121's ImageNet features (1024), averaged over the face's frames."""

    imports: ClassVar[tuple[str, ...]] = ("torch",)
    crop_size: ClassVar[int] = 128
    model: str = "timm/densenet121.ra_in1k"

    def embed(self, face: SpeakingFace, runtime: Runtime) -> Vectors:
        import torch

        from erc_pipeline.extractors.visual.densenet import DenseNet

        device = runtime.device
        network = runtime.once((self, device), lambda: DenseNet(self.folder() / "model.safetensors", device))
        with torch.inference_mode():
            rgb = torch.from_numpy(face.crops).to(device).flip(-1).permute(0, 3, 1, 2)
            return torch.cat([network(part) for part in rgb.split(CROPS_IN_BATCH)]).mean(0).cpu().numpy()
