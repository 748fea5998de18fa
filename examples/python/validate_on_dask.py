"""Spreads a validation set over processes with Dask. The model reaches them as a pickle."""

from pathlib import Path

import armq
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from numpy.typing import NDArray

DEMO = Path(__file__).parents[1] / "demo"


def count_right(model: armq.Model, images: NDArray[np.float32], labels: NDArray[np.uint8]) -> int:
    (scores,) = model.run(images)
    return int(np.sum(scores.argmax(axis=1) == labels))


def main() -> None:
    model = delayed(armq.load(DEMO / "digits.pt2"))
    images, labels = np.load(DEMO / "images.npy"), np.load(DEMO / "labels.npy")
    shards = zip(np.array_split(images, 4), np.array_split(labels, 4), strict=True)
    tasks = [delayed(count_right)(model, *shard) for shard in shards]
    # With a dask.distributed.Client, leave out the scheduler and the same tasks run on a cluster.
    right = sum(compute(*tasks, scheduler="processes", num_workers=2))
    print(f"{right} of {len(labels)} digits are right")
    assert right >= 0.95 * len(labels)


if __name__ == "__main__":
    main()
