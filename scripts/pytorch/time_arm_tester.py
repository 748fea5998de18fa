"""Runs ExecuTorch's Arm tester with armq in place of the reference model, and times both.

It needs armq and requirements/pytorch.txt. Each graph runs on both, and the results and the status
must be equal. Times are of the processor, summed over threads.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import armq
import numpy as np
import pytest
import torch
import tosa_reference_model
from executorch.backends.arm.test import runner_utils
from executorch.backends.arm.test.tester.test_pipeline import TosaPipelineINT
from networks import block
from torch import nn

spent: Counter[str] = Counter()  # In nanoseconds.


def run_both(graph: bytes, inputs: list[Any], **options: Any) -> Any:
    start = time.process_time_ns()
    theirs, their_status = tosa_reference_model.run(graph, inputs, **options)
    middle = time.process_time_ns()
    ours, status = armq.tosa.run(graph, inputs, **options)
    spent.update(runs=1, reference=middle - start, armq=time.process_time_ns() - middle)
    assert status.name == their_status.name
    for found, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
    return ours, status


def convolution_tests() -> None:
    tests = Path(runner_utils.__file__).parent / "ops" / "test_conv1d.py"
    if pytest.main(["-q", "-p", "no:cacheprovider", "-k", "tosa_INT and not a8w4", str(tests)]):
        sys.exit("ExecuTorch's tests failed")


def network_test() -> None:
    """The convolutions of ResNet-18's first two stages, on a 224x224 image."""
    layers = [nn.Conv2d(3, 64, 7, 2, 3), nn.MaxPool2d(2), *(block(64, 64, 3) for _ in range(4))]
    layers += [nn.Conv2d(64, 128, 3, 2, 1), *(block(128, 128, 3) for _ in range(3))]
    TosaPipelineINT(nn.Sequential(*layers).eval(), (torch.rand(1, 3, 224, 224),), [], []).run()


def measure(trial: Callable[[], None]) -> None:
    spent.clear()
    start = time.process_time()
    trial()
    reference, ours = spent["reference"] / 1e9, spent["armq"] / 1e9
    rest = time.process_time() - start - reference - ours
    print(
        f"{trial.__name__}: {spent['runs']} runs take {reference:.3f} s on the reference model and "
        f"{ours:.3f} s on armq; the whole takes {rest + reference:.1f} s and {rest + ours:.1f} s"
    )


def main() -> None:
    torch.manual_seed(0)
    stand_in: Any = SimpleNamespace(run=run_both, GraphStatus=armq.tosa.GraphStatus)
    sys.modules["tosa_reference_model"] = stand_in
    measure(convolution_tests)
    measure(network_test)


if __name__ == "__main__":
    main()
