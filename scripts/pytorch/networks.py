"""Small whole networks. Each has a `sample` of its inputs."""

import torch
from torch import Tensor, nn
from torch._higher_order_ops import while_loop


def block(inputs: int, outputs: int, size: int, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """The weights are channels-last, so the file has to be read by its strides."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = block(2, 4, 3)
        self.depthwise = nn.Conv2d(4, 4, 3, padding=1, groups=4)
        self.head = nn.Linear(4, 3)
        self.to(memory_format=torch.channels_last)

    def sample(self) -> tuple[Tensor, ...]:
        return (torch.randn(3, 2, 5, 3),)  # An odd count of pixels leaves the average no ties.

    def forward(self, image: Tensor) -> Tensor:
        features = self.stem(image)
        features = nn.functional.adaptive_avg_pool2d(features + self.depthwise(features), 1)
        return self.head(features.view(image.shape[0] * 2, 2).view(-1, 4))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(4, 2, 6, activation="gelu", batch_first=True)

    def sample(self) -> tuple[Tensor, ...]:
        return (torch.randn(3, 5, 4),)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.layer(tokens)


class Nested(nn.Module):
    """A branch with weights, within a loop with a captured limit."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.tensor([1.5, 2.0, 2.5]))

    def stored(self, real: Tensor, scale: float) -> Tensor:
        return real

    def sample(self) -> tuple[Tensor, ...]:
        return torch.rand(2, 3) * 0.2 + 0.5, torch.tensor([30.0])

    def forward(self, start: Tensor, limit: Tensor) -> Tensor:
        q = self.stored

        def grow(x: Tensor) -> Tensor:
            return q(q(x, 0.1) * q(self.gain, 0.02), 0.15)

        def step(x: Tensor) -> tuple[Tensor]:
            x = q(x, 0.1)
            return (torch.cond(q(x.sum(), 0.5) > 10, grow, lambda y: q(y + y, 0.05), (x,)),)

        def goes_on(x: Tensor) -> Tensor:
            return (q(q(x, 0.15).sum(), 0.7) < q(limit, 0.25)).squeeze()

        return q(while_loop(goes_on, step, (q(start, 0.01),))[0], 0.15)


class NestedCodes(Nested):
    """The same with scales set by hand, as the quantizers fail on a branch within a loop."""

    def stored(self, real: Tensor, scale: float) -> Tensor:
        codes = torch.ops.quantized_decomposed
        parameters = (scale, -5, -128, 127, torch.int8)
        return codes.dequantize_per_tensor(
            codes.quantize_per_tensor(real, *parameters), *parameters
        )
