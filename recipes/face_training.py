"""Fit the expression network to 48×48 faces. A killed run resumes."""

import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from corpora import RUNS
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from erc_pipeline.core.networks.resume import load_state, save_state, snapshot, update_average
from erc_pipeline.extractors.visual.expression_network import EXPRESSIONS, FACE_SIZE, ExpressionNetwork

BATCH = 128


def read_faces(table: Path) -> tuple[Tensor, Tensor]:
    rows = pd.read_parquet(table)
    faces = np.stack([cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) for jpeg in rows.jpeg])
    return torch.from_numpy(faces), torch.tensor([EXPRESSIONS.index(name) for name in rows.emotion])


def augment(faces: Tensor) -> Tensor:
    """What video does to a face: another pose and crop, another light, less detail, something in front."""
    count = len(faces)

    def uniform(reach: float, *shape: int) -> Tensor:
        return (torch.rand(count, *shape) * 2 - 1) * reach

    angle, zoom, mirror = uniform(0.2), 1 + uniform(0.13), uniform(1).sign()
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    warp = torch.stack([cos * mirror, -sin, uniform(0.13), sin * mirror, cos, uniform(0.13)], 1).view(-1, 2, 3)
    grid = functional.affine_grid(warp, [count, 1, FACE_SIZE, FACE_SIZE], align_corners=False)
    x = functional.grid_sample(faces[:, None] / 255, grid, padding_mode="border", align_corners=False)
    x = 255 * x ** uniform(0.35, 1, 1, 1).exp()
    small = count // 8
    x[:small] = functional.interpolate(functional.avg_pool2d(x[:small], 2), FACE_SIZE, mode="bilinear")
    axis = torch.linspace(-1, 1, FACE_SIZE)
    rows, columns = ((axis - uniform(1, 1)).abs() < 0.25 for _ in range(2))
    hidden = rows[:, :, None] & columns[:, None, :] & (torch.rand(count, 1, 1) < 0.4)
    return torch.where(hidden, x.mean((2, 3), keepdim=True)[:, 0], x[:, 0])


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made near-orthogonal (Jordan et al. 2024): it needs few epochs on small networks."""

    def __init__(self, parameters: list[Tensor]) -> None:
        super().__init__(parameters, {})

    @torch.no_grad()
    def update(self) -> None:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            assert weight.grad is not None
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.1)
            direction = weight.grad.lerp(momentum, 0.9)
            if weight.ndim < 4:
                weight -= rate * 0.1 * direction / (direction.square().mean().sqrt() + 1e-8)
                continue
            x = direction.reshape(len(weight), -1)
            x = x / (x.norm() + 1e-7)
            for _ in range(4):
                gram = x @ x.T
                x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
            weight.mul_(1 - 0.05 * rate).sub_(rate * x.view(weight.shape))


@torch.no_grad()
def answers(network: ExpressionNetwork, faces: Tensor) -> Tensor:
    """From each face and its mirror image."""
    mirrored = torch.cat([network.eval()(part) + network(part.flip(-1)) for part in faces.split(BATCH)])
    return mirrored[:, : len(EXPRESSIONS)].argmax(1)


def fit_faces(
    network: ExpressionNetwork, loss_of: Callable[[Tensor], Tensor], count: int, epochs: int, rate: float, file: Path
) -> None:
    """Write the averaged weights to `file`. `loss_of` takes a batch of indices below `count`."""
    network.train().to(memory_format=torch.channels_last)
    weights = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    average, optimizer, per_epoch = snapshot(weights), Muon(list(network.parameters())), math.ceil(count / BATCH)
    state_file, groups = RUNS / file.name, {"weights": weights, "average": average}
    for epoch in range(load_state(state_file, groups, optimizer).get("epochs", 0), epochs):
        torch.manual_seed(epoch)
        for step, batch in enumerate(torch.randperm(count).split(BATCH), epoch * per_epoch):
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1 - step / (epochs * per_epoch))
            optimizer.zero_grad()
            loss_of(batch).backward()
            optimizer.update()
            update_average(average, weights, step, decay=0.995)
        save_state(state_file, groups, optimizer, {"epochs": epoch + 1})
        print(f"epoch {epoch + 1} of {epochs}", flush=True)
    save_file({name: value.half().contiguous() for name, value in average.items()}, file)
