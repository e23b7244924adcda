"""The state of a training run on disk, so that a killed run goes on where it stopped."""

import json
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.results import Json

Weights = Mapping[str, Tensor]


def save_state(path: Path, groups: Mapping[str, Weights], optimizer: torch.optim.Optimizer, progress: Json) -> None:
    tensors = {f"{group}/{name}": value for group, weights in groups.items() for name, value in weights.items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    on_cpu = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    write_atomically(path, save(on_cpu, {"progress": json.dumps(progress)}))


def load_state(path: Path, groups: Mapping[str, Weights], optimizer: torch.optim.Optimizer) -> Json:
    """Fill the groups and the optimizer in place. Return the saved progress, or nothing for a new run."""
    if not path.exists():
        return {}
    state = optimizer.state_dict()
    with safe_open(path, "pt") as saved, torch.no_grad():
        for key in saved.keys():  # noqa: SIM118 (not a dictionary)
            group, name = key.split("/", 1)
            if group == "optimizer":
                index, moment = name.split("/")
                state["state"].setdefault(int(index), {})[moment] = saved.get_tensor(key).clone()
            else:
                groups[group][name].copy_(saved.get_tensor(key))
        progress: Json = json.loads(saved.metadata()["progress"])
    optimizer.load_state_dict(state)
    return progress


def snapshot(weights: Weights) -> dict[str, Tensor]:
    return {name: value.detach().clone() for name, value in weights.items()}


@torch.no_grad()
def assign(target: Weights, source: Weights) -> None:
    for name, value in target.items():
        value.copy_(source[name])


@torch.no_grad()
def update_average(average: Weights, weights: Weights, step: int, decay: float) -> None:
    """A running average of the weights. Its memory starts short, so that it follows a short run too."""
    share = 1 - min(decay, step / (step + 6))
    torch._foreach_lerp_(list(average.values()), [weights[name] for name in average], share)
