"""Trains and quantizes the demo's digit classifier. It needs requirements/pytorch.txt.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import torch
from exporting import RECIPES, save
from networks import block
from sklearn.datasets import load_digits
from torch import Tensor, nn

FOLDER = Path(__file__).parents[2] / "examples/demo"
HELD_OUT = 200


class Digits(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.stem = block(1, width, 3)
        self.depthwise = block(width, width, 3, groups=width)
        self.pointwise = block(width, width, 1)[:2]
        self.pool = nn.MaxPool2d(2)
        self.head = nn.Linear(width * 4 * 4, 10)

    def forward(self, image: Tensor) -> Tensor:
        features = self.stem(image)
        features = features + self.pointwise(self.depthwise(features))
        return self.head(self.pool(features).flatten(1))


def train(model: nn.Module, images: Tensor, labels: Tensor, epochs: int = 8) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(images)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    model.eval()


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    order = torch.randperm(len(data.target))
    images = torch.tensor(data.images, dtype=torch.float32)[order, None] / 16
    labels = torch.tensor(data.target)[order]
    model = Digits()
    train(model, images[HELD_OUT:], labels[HELD_OUT:])

    samples = [(image[None],) for image in images[HELD_OUT : HELD_OUT + 100]]
    quantized = RECIPES["int8"](model, samples, None)
    save(torch.export.export(quantized, samples[0]), FOLDER / "digits.pt2")
    np.save(FOLDER / "images.npy", images[:HELD_OUT].numpy())
    np.save(FOLDER / "labels.npy", labels[:HELD_OUT].to(torch.uint8).numpy())
    guesses = torch.cat([quantized(image[None]) for image in images[:HELD_OUT]]).argmax(1)
    print(
        f"PyTorch gets {(guesses == labels[:HELD_OUT]).sum()} of {HELD_OUT} held-out digits right"
    )


if __name__ == "__main__":
    main()
