"""Small uses of every ATen operator that armq reads, in families that become one model each.

A use is a function whose parameters name its inputs in `sample`, or a layer with such names.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

aten = torch.ops.aten
codes = torch.ops.quantized_decomposed
Use = Callable[..., Any]


def sample(name: str) -> Tensor:
    if name == "m":
        return torch.rand(2, 6) < 0.5
    if name == "i":
        return torch.randint(-9, 10, (2, 6))
    if name == "k":
        return torch.randint(0, 3, (2, 3))
    shapes = {"r": (6,), "s": (1, 2, 7), "t": (2, 3, 4), "x": (1, 4, 4, 5), "z": (1, 2, 3, 3, 4)}
    low, high = {"p": (1.1, 3.0), "u": (-0.9, 0.9)}.get(name, (-3.0, 3.0))
    return torch.empty(shapes.get(name, (2, 6))).uniform_(low, high)


class Layer(nn.Module):
    """A module on named inputs. Its constant parameters and statistics become random ones."""

    def __init__(self, names: str, module: nn.Module) -> None:
        super().__init__()
        self.names = names.split()
        self.module = module
        for tensor in module.state_dict().values():
            if tensor.is_floating_point() and tensor.min() == tensor.max():
                tensor.uniform_(0.5, 1.5)

    def forward(self, *inputs: Tensor) -> Any:
        return self.module(*inputs)


def input_names(use: Use) -> list[str]:
    return use.names if isinstance(use, Layer) else list(inspect.signature(use).parameters)


class Bundle(nn.Module):
    """Several uses side by side."""

    def __init__(self, uses: Sequence[Use]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(use for use in uses if isinstance(use, Layer))
        self.functions = [(use, input_names(use)) for use in uses if not isinstance(use, Layer)]
        self.names = sorted({name for use in uses for name in input_names(use)})

    def sample(self) -> tuple[Tensor, ...]:
        return tuple(sample(name) for name in self.names)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        named = dict(zip(self.names, inputs, strict=True))
        uses = [(layer, layer.names) for layer in self.layers] + self.functions
        results = [use(*(named[name] for name in names)) for use, names in uses]
        return tuple(torch.utils._pytree.tree_leaves(results))


def on(name: str, *functions: Use) -> list[Use]:
    """Each function as a use of the input `name`."""

    def named(function: Use) -> Use:
        def use(data: Tensor) -> Any:
            return function(data)

        parameter = inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY)
        use.__signature__ = inspect.Signature([parameter])  # type: ignore[attr-defined]
        return use

    return [named(function) for function in functions]


def spatial() -> list[Use]:
    return [
        Layer("s", nn.Conv1d(2, 4, 3, stride=2, padding=2, dilation=2, groups=2)),
        Layer("x", nn.Conv2d(4, 2, (2, 3), padding="same", bias=False)),
        Layer("z", nn.Conv3d(2, 2, 2, stride=(1, 2, 1), padding=(0, 1, 0))),
        Layer("s", nn.ConvTranspose1d(2, 2, 3, 2, 1, output_padding=1, dilation=2)),
        Layer("x", nn.ConvTranspose2d(4, 2, 2, (1, 2), (1, 0), groups=2)),
        Layer("z", nn.ConvTranspose3d(2, 1, 2, padding=1)),
        lambda s: F.avg_pool1d(s, 3, 2, 1, count_include_pad=False),
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda z: F.avg_pool3d(z, 2, divisor_override=3),
        lambda s: F.max_pool1d(s, 2, 1, dilation=2),
        lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True),
        lambda z: F.max_pool3d(z, 2, padding=1),
        lambda s: F.adaptive_avg_pool1d(s, 5),
        lambda x: F.adaptive_avg_pool2d(x, (2, 3)),
        lambda z: F.adaptive_avg_pool3d(z, (1, 2, 3)),
        lambda s: F.interpolate(s, scale_factor=1.5),
        lambda s: F.interpolate(s, 10, mode="linear", align_corners=True),
        lambda x: F.interpolate(x, (3, 7)),
        lambda x: F.interpolate(x, scale_factor=(0.5, 1.5), mode="bilinear"),
    ]


def rare_spatial() -> list[Use]:
    return [
        Layer("t", nn.Conv2d(2, 2, 2, padding="valid")),
        lambda t: F.max_pool2d(t, 2, return_indices=True)[0],
        lambda s: F.max_pool1d(s, 2, return_indices=True)[0],
        lambda s: F.adaptive_max_pool1d(s, 3),
        lambda t: F.adaptive_max_pool2d(t, (4, 3)),
        lambda z: F.adaptive_max_pool3d(z, 2),
        lambda z: F.interpolate(z, (2, 4, 3)),
        lambda z: F.interpolate(z, (4, 2, 3), mode="trilinear"),
        lambda s: F.interpolate(s, 4, mode="nearest-exact"),
        lambda x: F.interpolate(x, (3, 3), mode="nearest-exact"),
        lambda z: F.interpolate(z, (2, 2, 5), mode="nearest-exact"),
        lambda x: aten.upsample_bilinear2d(x, [2, 7], False, 0.5, 1.5),
    ]


def products() -> list[Use]:
    return [
        Layer("t", nn.Linear(4, 3)),
        Layer("v", nn.Linear(6, 2, bias=False)),
        lambda v, w: torch.mm(v, w.t()),
        lambda t: torch.bmm(t, t.mT),
        lambda t, x: t @ x[0, :1],
    ]


def rare_products() -> list[Use]:
    return [
        lambda v, r: (torch.mv(v, r), torch.dot(r, r), torch.outer(r, r), F.linear(v, r)),
        lambda v, w: torch.addmm(v[:, :2], v, w.T, beta=0.5, alpha=2),
        lambda t: torch.baddbmm(t[:, :, :1], t, t.mT),
        lambda t, x: torch.einsum("bij,ncjk->bkic", t, x),
        lambda t, v: torch.einsum("a...j,ak,a...j", t, v, t),
        lambda t: F.scaled_dot_product_attention(t, t, t, is_causal=True),
        lambda t: F.scaled_dot_product_attention(t, t, t, t[..., :3] > 1, scale=0.3),
        lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], enable_gqa=True),
    ]


def recurrent() -> list[Use]:
    return [
        Layer("t", nn.LSTM(4, 2, batch_first=True, bidirectional=True)),
        Layer("t", nn.GRU(4, 2, num_layers=2, bias=False)),
        Layer("t", nn.RNN(4, 2, bias=False)),
        Layer("t", nn.RNN(4, 2, nonlinearity="relu", bias=False)),
        Layer("v", nn.LSTMCell(6, 2, bias=False)),
        Layer("v", nn.GRUCell(6, 2)),
        Layer("v", nn.RNNCell(6, 2, bias=False)),
        Layer("v", nn.RNNCell(6, 2, nonlinearity="relu", bias=False)),
    ]


def norms() -> list[Use]:
    return [
        Layer("t", nn.BatchNorm1d(3)),
        Layer("t", nn.BatchNorm1d(3, affine=False, track_running_stats=False)),
        Layer("t", nn.InstanceNorm1d(3, affine=True)),
        Layer("x", nn.GroupNorm(2, 4)),
        Layer("t", nn.LayerNorm((3, 4))),
        Layer("v", nn.RMSNorm(6)),
        lambda v, w: torch._weight_norm(v, w[:, :1], 0),
        lambda t: (t.softmax(1), t.log_softmax(-1), aten._safe_softmax(t, 0)),
    ]


def reductions() -> list[Use]:
    return [
        lambda t: (t.sum(), t.sum((2, 0), keepdim=True), t.mean(-1)),
        lambda t: (t.amax((0, 2)), t.amin(1, keepdim=True), t.argmax(1)),
    ]


def rare_reductions() -> list[Use]:
    return [
        lambda t: (t.prod(1), t.max(), *t.max(2), *t.min(0, keepdim=True), t.argmin()),
        lambda t: (t.var(1), t.std((0, 1), correction=0), torch.var_mean(t), torch.std_mean(t, 2)),
        lambda t: [torch.linalg.vector_norm(t, order, 1) for order in (1, 2, 3, torch.inf)],
        lambda t: (t.logsumexp(2), t.cumsum(1)),
        lambda m, i: (m.any(0), m.all(0), m.sum(), i.cumsum(1), i.argmin(1)),
    ]


def activations() -> list[Use]:
    return [
        *on("v", F.relu, F.relu6, F.hardtanh, F.gelu, F.elu, F.selu, F.hardsigmoid, F.hardswish),
        *on("v", F.silu, torch.sigmoid, torch.tanh, torch.erf, torch.sin, torch.abs, torch.neg),
        *on("u", torch.exp),
        *on("p", torch.log, torch.reciprocal, torch.rsqrt, torch.sqrt),
        lambda v: (v.clamp(-0.5, 2), F.leaky_relu(v, 0.2), F.softplus(v, 2, 3), v**3, v % 1.25),
    ]


def rare_activations() -> list[Use]:
    return [
        *on("v", F.mish, F.logsigmoid, F.glu, torch.asinh, torch.atan, torch.cos, torch.cosh),
        *on("v", torch.sinh, torch.expm1, torch.sign, torch.ceil, torch.floor, torch.round),
        *on("u", torch.acos, torch.asin, torch.atanh, torch.erfinv, torch.tan, torch.log1p),
        *on("p", torch.acosh, torch.log10, torch.log2, torch.trunc),
        Layer("t", nn.PReLU(3)),
        lambda v: (F.gelu(v, approximate="tanh"), F.celu(v, 2), F.threshold(v, 0.5, -1)),
        lambda v: (v.clip(2, 1), v.clamp_min(1), v.clamp_max(1), aten.elu(v, 2, 3, 0.5)),
        lambda v, u, p: v.clamp(u, p),
    ]


def arithmetic() -> list[Use]:
    return [
        lambda v, r: (v + r, v - r, v * r, torch.maximum(v, r), torch.minimum(v, r)),
        lambda v, w, p: (v / p, 2 - v, torch.where(v > w, v, p), v.masked_fill(v <= w, 0.5)),
    ]


def rare_arithmetic() -> list[Use]:
    return [
        lambda v, w: (v.add(w, alpha=2), v.subtract(3, alpha=2), v.multiply(2), v.max(w)),
        lambda v, p: (v.divide(p, rounding_mode="trunc"), v.true_divide(4), v // p, v % p),
        lambda v, p: (v.fmod(p), p**v, 2**v, v.square(), v.lerp(p, 0.3)),
        lambda v, w, p: (v.addcmul(w, p, value=2), v.addcdiv(w, p)),
        lambda i: (i // 4, i // -4, i % 4, i**2, i / 2, i.clamp(-2, 3), i & 6, i | 1, i ^ 3, ~i),
        lambda v, i: (i == 2, i != 2, v >= i, i < 0.5, v.log().isnan(), (1 / i).isinf()),
        lambda m, i: (m.logical_and(i), m.logical_or(i), m.logical_xor(i), m.logical_not(), ~m),
        lambda v, m, i: (v.long(), m.float(), i.bool(), i.to(torch.int8) * 50, m.type_as(i)),
    ]


def movement() -> list[Use]:
    return [
        lambda t: (t.permute(2, 0, 1).reshape(4, 6), t[1, :, 1::2], t.flip(0, 2), t.chunk(2, 1)),
        lambda v, p: (torch.cat([v, p], 1), torch.stack([v, p], 1), v.repeat(2, 1, 1)),
        lambda s: (F.pad(s, (2, -1), value=0.5), F.pad(s, (2, 1), "reflect"), s.expand(2, 2, 7)),
        lambda x: F.pixel_shuffle(x, 2),
        Layer("k", nn.Embedding(3, 2)),
    ]


def rare_movement() -> list[Use]:
    return [
        lambda t: (
            t.unflatten(2, (2, 2)).movedim(0, 2).contiguous().flatten(1).unsqueeze(0).squeeze()
        ),
        lambda t, v: (aten.alias(v).detach().view_as(v.T), t[0].reshape_as(v), t.swapaxes(0, 1)),
        lambda v, r: (r.expand_as(v), r.broadcast_to(1, 6), torch.broadcast_tensors(v, r)),
        lambda v: (v.narrow(1, -3, 2), v.unbind(), v.split(4, 1), v.tensor_split([1, 1], 1)[::2]),
        lambda v: (v.split([1, 5], 1), v.unfold(1, 3, 2), v.as_strided((2, 6), (6, 1))),
        lambda v: F.alpha_dropout(F.dropout(aten._unsafe_view(v, [3, 4]), 0.5, False)),
        lambda s: (F.dropout1d(s, 0.5, False), aten.slice_copy(s, 2, -3)),
        lambda v: (torch.concat([v, v[:0]]), torch.concatenate([v]), v.tile(2)),
        lambda v: (v.repeat_interleave(2, 0), v.roll(5), v.roll((1, -2), (0, 1))),
        lambda x: (F.pixel_unshuffle(x[:, :1, :, :4], 2), F.channel_shuffle(x[..., 0], 2)),
        lambda r: torch.meshgrid(r, r[:2], indexing="xy"),
        lambda s: (F.pad(s, (3, -2), "circular"), F.pad(s, (-1, 2), "replicate")),
        lambda s: (aten.reflection_pad1d(s, [1, 0]), aten.replication_pad1d(s, [0, 2])),
        lambda s: (aten.reflection_pad2d(s, [0, 1, 1, 0]), aten.replication_pad2d(s, [1, 0, 0, 1])),
        lambda z: aten.reflection_pad3d(z[:, :1], [0, -2, 0, 0, 1, 0]),
        lambda z: aten.replication_pad3d(z[:, :1], [0, -2, 0, 0, 0, 1]),
        lambda v, w: (v.slice_scatter(w[:, :3], 1, 1, 6, 2), v.select_scatter(w[0], 0, -1)),
        lambda t, k: (
            t.index_select(2, k[0]),
            t[:, k, k - 2],
            t[k % 2, :, k],
            t[:, -1].gather(1, k),
        ),
        lambda t: F.unfold(t, 2, dilation=(1, 2), padding=(1, 0), stride=2),
    ]


def creation() -> list[Use]:
    return [
        lambda r: (torch.zeros(2), torch.zeros_like(r), r.new_zeros(2), torch.full((2,), 1.5)),
        lambda r: (torch.ones(2), torch.ones_like(r), r.new_ones(2), torch.full_like(r, -2)),
        lambda r: (r.new_full((2,), 3), torch.scalar_tensor(2), r + torch.tensor([0.5]).double()),
        lambda r: (torch.empty(2).fill_(1), torch.empty_like(r).copy_(r), r.new_empty(2).zero_()),
        lambda r: torch.empty_permuted((1, 6), (1, 0)).copy_(r),
        lambda r: (torch.arange(1, 8, 3), torch.linspace(-1, 2, 4), torch.eye(2, 3)),
        lambda v: (
            v.tril(1),
            v.triu(-1),
            v * torch.tensor(0.375).half(),
            v * torch.tensor(0.375).bfloat16(),
        ),
    ]


def write_through_views(t: Tensor) -> tuple[Tensor, ...]:
    whole = t.clone()
    row, turned = whole[1], whole.transpose(0, 2)
    copy = turned.reshape(-1)  # No view has these strides, so later writes do not reach it.
    whole[:, :, ::2] += 1
    turned[1].relu_()
    whole.reshape(-1)[3:5] = 7
    whole.contiguous().mul_(2)
    turned.contiguous().zero_()
    row.unsqueeze_(0).clamp_(-1, 1)
    whole.chunk(2, 1)[1].sigmoid_()
    return whole, row, turned, copy


def explicit_codes(v: Tensor) -> tuple[Tensor, ...]:
    scales, zeros = torch.tensor([0.05, 0.02]), torch.tensor([3, -2])
    by_tensors = (torch.tensor([0.04]), torch.tensor([130]), 0, 255, torch.uint8)
    by_rows = (scales, zeros, 0, -128, 127, torch.int8)
    weights = torch.tensor([[1, -7, 3, 4, 0, 7]], dtype=torch.int8)
    groups = (torch.tensor([[0.5, 0.25]]), torch.tensor([[0, 1]]), -8, 7, torch.int8, 3)
    return (
        codes.dequantize_per_tensor.tensor(
            codes.quantize_per_tensor.tensor(v, *by_tensors), *by_tensors
        ),
        codes.dequantize_per_channel(codes.quantize_per_channel(v, *by_rows), *by_rows),
        F.linear(v, codes.dequantize_per_channel_group(weights, *groups, torch.float32)),
        aten.fake_quantize_per_tensor_affine_cachemask(v, 0.02, 100, 0, 255)[0],
        aten.fake_quantize_per_channel_affine_cachemask(v, scales, zeros.int(), 0, -99, 99)[0],
        torch.fake_quantize_per_tensor_affine(v, 0.1, 2, 0, 15),
        torch.fake_quantize_per_channel_affine(v, scales, zeros.int(), 0, -128, 127),
    )


def regions(v: Tensor) -> Tensor:
    with torch.set_grad_enabled(not torch.is_grad_enabled()):
        doubled = v * 2
    with torch.autocast("cpu", enabled=False):
        return doubled + v


def effects() -> list[Use]:
    return [write_through_views, explicit_codes, regions]
