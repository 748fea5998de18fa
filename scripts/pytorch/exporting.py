"""Quantizes PyTorch models in the ways that users do, and saves them as small .pt2 files."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.tosa import TosaSpecification
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from torch import Tensor, nn
from torchao.quantization.pt2e import move_exported_model_to_eval
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e

Inputs = tuple[Tensor, ...]
Recipe = Callable[[nn.Module, Sequence[Inputs], Any], nn.Module]
"""Takes a model, calibration samples and `dynamic_shapes`, and gives the model to export."""


def trace(model: nn.Module, inputs: Inputs, dynamic: Any = None) -> nn.Module:
    return torch.export.export(model, inputs, dynamic_shapes=dynamic).module(check_guards=False)


def arm_quantizer(config: Any, only: Sequence[type] = ()) -> Any:
    spec = TosaSpecification.create_from_string("TOSA-1.0+INT+int16+int4+cf")
    quantizer = arm.TOSAQuantizer(spec)
    for module_type in only:
        quantizer.set_module_type(module_type, config)
    return quantizer if only else quantizer.set_global(config)


def for_arm(config: Any, only: Sequence[type] = (), fold: bool = True) -> Recipe:
    def recipe(model: nn.Module, samples: Sequence[Inputs], dynamic: Any) -> nn.Module:
        return arm_quantizer(config, only)._quantize_with_submodules(
            trace(model, samples[0], dynamic), samples, fold_quantize=fold
        )

    return recipe


def observe(prepared: nn.Module, samples: Sequence[Inputs]) -> nn.Module:
    for sample in samples:
        prepared(*sample)
    return convert_pt2e(prepared)


def for_xnnpack(model: nn.Module, samples: Sequence[Inputs], dynamic: Any) -> nn.Module:
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    return observe(prepare_pt2e(trace(model, samples[0], dynamic), quantizer), samples)


def trained_with_quantization(
    model: nn.Module, samples: Sequence[Inputs], dynamic: Any
) -> nn.Module:
    quantizer = arm_quantizer(arm.get_symmetric_quantization_config(is_qat=True))
    prepared = prepare_qat_pt2e(trace(model.train(), samples[0], dynamic), quantizer)
    return move_exported_model_to_eval(observe(prepared, samples))


INT8 = arm.get_symmetric_quantization_config
RECIPES: dict[str, Recipe] = {
    "float": lambda model, samples, dynamic: model,
    "int8": for_arm(INT8()),
    "per_tensor": for_arm(INT8(is_per_channel=False, act_qmin=-127)),
    "a16w8": for_arm(arm.get_symmetric_a16w8_quantization_config()),
    "int4": for_arm(INT8(weight_qmin=-7, weight_qmax=7)),
    "unfolded": for_arm(INT8(), fold=False),
    "partly": for_arm(INT8(), only=[nn.Conv2d]),
    "xnnpack": for_xnnpack,
    "qat": trained_with_quantization,
}

# What neither armq nor its tests read. Stack traces also hold paths of the exporting machine.
UNREAD = {
    "custom", "custom_obj_values", "device", "from_node", "guards_code",
    "is_hop_single_tensor_return", "is_param", "is_single_tensor_return", "kind", "layout",
    "module_call_graph", "requires_grad", "source_fn_stack", "stack_trace", "torch_fn",
}  # fmt: skip
DEFAULTS: list[tuple[str, Any]] = [
    ("storage_offset", {"as_int": 0}),
    ("use_pickle", False),
    *((f"sym_{kind}_values", {}) for kind in ("int", "float", "bool")),
]


def pruned(value: Any, unread: set[str]) -> Any:
    def is_read(key: str, item: Any) -> bool:
        return key not in unread and (key, item) not in DEFAULTS

    if isinstance(value, list):
        return [pruned(item, unread) for item in value]
    if isinstance(value, dict):
        return {key: pruned(item, unread) for key, item in value.items() if is_read(key, item)}
    return value


def save(program: torch.export.ExportedProgram, path: Path, module_paths: bool = True) -> None:
    """Like `torch.export.save`, but small, reproducible, and for armq alone to read.

    Without `module_paths` the names of quantize nodes are shortened too.
    """
    unread = UNREAD if module_paths else UNREAD | {"metadata"}
    full = io.BytesIO()
    torch.export.save(program, full)
    with zipfile.ZipFile(full) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith(".json"):
                document = pruned(json.loads(content), unread)
                content = json.dumps(document, separators=(",", ":")).encode()
                if not module_paths:
                    content = re.sub(rb'"(d?)e?quantize_per_(t|c)[a-z]+', rb'"\1q\2', content)
            if "/sample_inputs/" not in name and "/.data/" not in name:
                target.writestr(zipfile.ZipInfo(name), content)
