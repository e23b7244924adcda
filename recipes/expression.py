"""Train the expression encoder on FER2013, and write extractors/weights/expression.safetensors.

python recipes/expression.py DATA
"""

import math
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from erc_pipeline.core.networks.resume import load_state, save_state, snapshot, update_average
from erc_pipeline.extractors.visual.expression_network import EXPRESSIONS, FACE_SIZE, ExpressionNetwork

ROOT = Path(__file__).resolve().parents[1]
EPOCHS, BATCH, LEARNING_RATE = 22, 128, 0.02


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
        super().__init__(parameters, {"lr": LEARNING_RATE})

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


def main(data: Path) -> None:
    torch.manual_seed(0)
    faces, truth = read_faces(data / "fer2013/train.parquet")
    dev_faces, dev_truth = read_faces(data / "fer2013/validation.parquet")
    network = ExpressionNetwork().to(memory_format=torch.channels_last)
    weights = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    average = snapshot(weights)
    optimizer = Muon(list(network.parameters()))
    state_file, groups = ROOT / "runs/expression.safetensors", {"weights": weights, "average": average}
    per_epoch = math.ceil(len(faces) / BATCH)
    averaged = ExpressionNetwork().eval()
    for epoch in range(load_state(state_file, groups, optimizer).get("epochs", 0), EPOCHS):
        torch.manual_seed(epoch)
        for step, batch in enumerate(torch.randperm(len(faces)).split(BATCH), epoch * per_epoch):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 50, 1 - step / (EPOCHS * per_epoch))
            optimizer.zero_grad()
            logits = network(augment(faces[batch]))[:, : len(EXPRESSIONS)]
            functional.cross_entropy(logits, truth[batch], label_smoothing=0.1).backward()
            optimizer.update()
            update_average(average, weights, step, decay=0.995)
        save_state(state_file, groups, optimizer, {"epochs": epoch + 1})
        averaged.load_state_dict(average, strict=False)
        with torch.no_grad():
            mirrored = torch.cat([averaged(part) + averaged(part.flip(-1)) for part in dev_faces.split(BATCH)])
        predicted = mirrored[:, : len(EXPRESSIONS)].argmax(1)
        print(f"epoch {epoch + 1}: validation accuracy {(predicted == dev_truth).float().mean():.4f}", flush=True)
    shipped = {name: value.half().contiguous() for name, value in average.items()}
    save_file(shipped, ROOT / "extractors/weights/expression.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
