"""Writes the .pt2 fixtures of the tests. It needs requirements/pytorch.txt.

    python scripts/pytorch/make_fixtures.py [NAME...]

NAME.npz has the inputs of NAME.pt2 and NAME.decomposed.pt2, and under `expected` all of PyTorch's
results, flattened and joined as float32.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networks
import numpy as np
import operators
import torch
from exporting import RECIPES, save
from torch import nn

FOLDER = Path(__file__).parents[2] / "tests/formats/data/pt2"


@dataclass
class Fixture:
    name: str
    make: Callable[[], nn.Module]
    recipe: str = "float"
    decomposed: bool = False
    dynamic_batch: bool = False


def family(uses: Callable[[], list[operators.Use]], recipe: str = "float", **more: Any) -> Fixture:
    return Fixture(f"{uses.__name__}_{recipe}", lambda: operators.Bundle(uses()), recipe, **more)


def network(make: Callable[[], nn.Module], recipe: str = "float", **more: Any) -> Fixture:
    return Fixture(f"{make.__name__.lower()}_{recipe}", make, recipe, **more)


FIXTURES = [
    family(operators.spatial, decomposed=True),
    family(operators.products),
    family(operators.norms, decomposed=True),
    family(operators.reductions),
    family(operators.activations),
    family(operators.arithmetic),
    family(operators.movement, decomposed=True),
    family(operators.spatial, "xnnpack"),
    family(operators.products, "int8"),
    family(operators.reductions, "int8"),
    family(operators.activations, "int8"),
    family(operators.arithmetic, "int8"),
    family(operators.movement, "int8"),
    family(operators.rare_spatial),
    family(operators.rare_products),
    family(operators.rare_reductions),
    family(operators.rare_activations),
    family(operators.rare_arithmetic),
    family(operators.rare_movement),
    family(operators.recurrent),
    family(operators.creation),
    family(operators.effects),
    network(networks.Residual, "int8", decomposed=True, dynamic_batch=True),
    *(
        network(networks.Residual, recipe)
        for recipe in ("a16w8", "int4", "partly", "xnnpack", "qat")
    ),
    network(networks.Encoder, dynamic_batch=True),
    network(networks.Nested),
    Fixture("nested_int8", networks.NestedCodes),
]


def write(fixture: Fixture) -> None:
    torch.manual_seed(0)
    model = fixture.make().eval()
    samples = [model.sample() for _ in range(8)]
    inputs = samples[0]
    dynamic = [{0: torch.export.Dim("batch", max=64)}] if fixture.dynamic_batch else None
    model = RECIPES[fixture.recipe](model, samples, dynamic)
    program = torch.export.export(model, inputs, dynamic_shapes=dynamic)
    save(program, FOLDER / f"{fixture.name}.pt2", module_paths=fixture.name == "residual_int8")
    if fixture.decomposed:
        save(program.run_decompositions(), FOLDER / f"{fixture.name}.decomposed.pt2", False)
    with torch.no_grad():
        results = torch.utils._pytree.tree_leaves(model(*inputs))
    arrays = {f"input_{i}": tensor.numpy() for i, tensor in enumerate(inputs)}
    arrays["expected"] = torch.cat([result.flatten().float() for result in results]).numpy()
    np.savez(FOLDER / f"{fixture.name}.npz", **arrays)


if __name__ == "__main__":
    for fixture in FIXTURES:
        if fixture.name in sys.argv[1:] or len(sys.argv) == 1:
            print(fixture.name, flush=True)
            write(fixture)
