"""The encoders' linear maps, which take most of their time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CPU = torch.cpu.get_capabilities()
# MKL, which torch multiplies with, leaves AMD's AVX-512 unused. oneDNN uses it, and is twice as fast.
PREFER_ONEDNN = "AMD" in CPU.get("cpu_name", "") and CPU.get("avx512_f") and torch.backends.mkldnn.is_available()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if PREFER_ONEDNN and x.is_cpu and torch.is_inference_mode_enabled():
        return functional.linear(x.to_mkldnn(), weight, bias).to_dense()
    return functional.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
