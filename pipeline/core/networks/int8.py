"""Linear layers that multiply in 8-bit integers, which processors do several times as fast as floats."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

WEIGHT_LEVELS = 63  # with 127, sums overflow on processors that have AVX2 and not VNNI
INPUT_LEVELS, ZERO_POINT = 127, 128


class Int8Linear(nn.Module):
    """The weights have a scale for each output, and the inputs one for each token.

    A few input channels of a Transformer are far larger than the rest, and would take all the levels. So channels are
    centred, and half of their range is moved into the weights (SmoothQuant; Xiao et al. 2023).
    """

    def __init__(self, linear: nn.Linear, inputs: Tensor) -> None:
        # inputs: (tokens, dim), a sample of what the layer is given
        super().__init__()
        mean, std = inputs.mean(0), inputs.std(0)
        smoothing = (std / std.mean()).clamp(min=1).sqrt()
        weight = linear.weight.T * smoothing[:, None]
        step = weight.abs().amax(0).clamp(min=1e-12) / WEIGHT_LEVELS
        self.mean, self.smoothing, self.step = nn.Buffer(mean), nn.Buffer(smoothing), nn.Buffer(step)
        self.weight = nn.Buffer((weight / step).round().to(torch.int8).contiguous())
        self.bias = nn.Buffer(nn.functional.linear(mean, linear.weight, linear.bias))

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.mean) / self.smoothing
        step = x.abs().amax(-1, keepdim=True).clamp(min=1e-12) / INPUT_LEVELS
        return self.product(x / step) * self.step * step + self.bias

    def product(self, x: Tensor) -> Tensor:
        """`round(x) @ weight`. Floats give the same on any device; the ONNX copy has the operators for integers."""
        if not torch.onnx.is_in_onnx_export():
            return x.round() @ self.weight.float()
        operator, zero = torch.onnx.ops.symbolic, torch.tensor(ZERO_POINT, dtype=torch.uint8)
        levels = operator("QuantizeLinear", (x, torch.tensor(1.0), zero), dtype=torch.uint8, shape=x.shape)
        shape = (*x.shape[:-1], len(self.step))
        return operator("MatMulInteger", (levels, self.weight, zero), dtype=torch.int32, shape=shape).float()


@torch.no_grad()
def to_int8(network: nn.Module, example: Mapping[str, Tensor]) -> nn.Module:
    """Replace the linear layers that `example` passes through."""
    seen: dict[nn.Module, Tensor] = {}
    linears = {name: module for name, module in network.named_modules() if isinstance(module, nn.Linear)}
    for linear in linears.values():
        linear.register_forward_pre_hook(lambda module, inputs: seen.update({module: inputs[0].flatten(0, -2)}))
    network.eval()(**example)
    for name, linear in linears.items():
        if len(seen.get(linear, ())) > 1:
            network.set_submodule(name, Int8Linear(linear, seen[linear]))
    return network
