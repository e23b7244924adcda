"""DenseNet-121 (Huang et al. 2017) for inference, straight from the hub's weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from erc_pipeline.core.errors import ErcError

LAYERS_IN_BLOCK = (6, 12, 24, 16)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class DenseNet:
    def __init__(self, weights: Path, device: str) -> None:
        self.weights = {name.removeprefix("features."): value for name, value in load_file(weights, device).items()}
        if "denseblock4.denselayer16.conv2.weight" not in self.weights or len(self.weights["norm5.weight"]) != 1024:
            raise ErcError(f"{weights}: these are not the weights of DenseNet-121, which `densenet` needs.")

    def activate(self, x: Tensor, name: str) -> Tensor:
        parts = (self.weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        mean, variance, scale, shift = parts
        return functional.batch_norm(x, mean, variance, scale, shift).relu_()

    def convolve(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = self.weights[f"{name}.weight"]
        return functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)

    def __call__(self, rgb: Tensor) -> Tensor:
        """(pictures, 3, height, width) bytes to (pictures, 1024)."""
        x = rgb / 255
        x = (x - x.new_tensor(IMAGENET_MEAN)[:, None, None]) / x.new_tensor(IMAGENET_STD)[:, None, None]
        x = functional.max_pool2d(self.activate(self.convolve(x, "conv0", 2), "norm0"), 3, 2, 1)
        for block, layers in enumerate(LAYERS_IN_BLOCK, 1):
            for layer in range(1, layers + 1):
                name = f"denseblock{block}.denselayer{layer}"
                narrow = self.convolve(self.activate(x, f"{name}.norm1"), f"{name}.conv1")
                x = torch.cat([x, self.convolve(self.activate(narrow, f"{name}.norm2"), f"{name}.conv2")], 1)
            if block < len(LAYERS_IN_BLOCK):
                name = f"transition{block}"
                x = functional.avg_pool2d(self.convolve(self.activate(x, f"{name}.norm"), f"{name}.conv"), 2)
        return self.activate(x, "norm5").mean((2, 3))
