"""From a PyTorch module, through quantization and armq, to a command stream for Ethos-U55.

pip install -r requirements/pytorch.txt .
python examples/python/pytorch_to_vela.py FOLDER
"""

import argparse
import subprocess
from pathlib import Path

import armq
import numpy as np
import torch
from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.tosa import TosaSpecification
from torch import Tensor, nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


def quantize(network: nn.Module, images: Tensor) -> nn.Module:
    quantizer = TOSAQuantizer(TosaSpecification.create_from_string("TOSA-1.0+INT"))
    quantizer.set_global(get_symmetric_quantization_config())
    prepared = prepare_pt2e(torch.export.export(network, (images[0],)).module(), quantizer)
    for image in images:
        prepared(image)
    return convert_pt2e(prepared)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, stride=2, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(4)),
        *(nn.Flatten(), nn.Linear(32 * 4 * 4, 10)),
    ).eval()
    images = torch.rand(16, 1, 3, 32, 32)  # Yours would be real ones.
    quantized = quantize(network, images)
    folder.mkdir(parents=True, exist_ok=True)
    for name, module in [("float", network), ("int8", quantized)]:
        torch.export.save(torch.export.export(module, (images[0],)), folder / f"{name}.pt2")

    # The integer run, against PyTorch's simulation of it.
    model = armq.load(folder / "int8.pt2")
    (scores,) = model.run(images.numpy())
    simulated = torch.stack([quantized(image) for image in images]).detach().numpy()
    assert not armq.diff(simulated, scores, scale=model.outputs[0].scale, tolerance=1).parts

    # What quantization has cost, layer by layer.
    print(model.diff(np.asarray(images[0]), against=folder / "float.pt2"))

    # This raises, and names the layers, if Ethos-U55 would refuse any.
    (folder / "model.tosa").write_bytes(model.lower("u55"))
    print("The NPU takes the codes of", model.inputs[0])
    vela = ["vela", "--accelerator-config", "ethos-u55-128", "--output-format", "raw"]
    subprocess.run([*vela, "--output-dir", str(folder), str(folder / "model.tosa")], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="where the models and Vela's output go")
    main(parser.parse_args().folder)
