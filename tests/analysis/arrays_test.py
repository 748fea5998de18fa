"""`armq diff` on two arrays."""

import json

import numpy as np
import pytest
from peers.command import call


def test_two_arrays(tmp_path):
    a, b = tmp_path / "a.npy", tmp_path / "b.npy"
    codes = np.random.default_rng(2).integers(-100, 100, (2, 3, 4, 5, 6)).astype(np.int8)
    np.save(a, codes)

    def diff(actual, *flags, status=1):
        np.save(b, actual)
        return json.loads(call("diff", a, b, *flags, "--json", status=status).stdout)

    assert diff(codes.ravel(), status=0)["comparison"]["differing"] == 0
    turned = diff(codes.transpose(0, 2, 3, 4, 1))
    assert (turned["transpose"], turned["comparison"]["differing"]) == ([0, 4, 1, 2, 3], 0)
    reals = (codes - np.float32(3)) * np.float32(0.1)
    reals[1, 2] += 0.4
    flags = ["--scale", 0.1, "--zero-point", 3, "--layout", "NDHWC"]
    found = diff(reals, *flags)["comparison"]
    assert (found["differing"], found["largest_steps"]) == (120, pytest.approx(4, abs=1e-3))
    assert found["axes"][1] == {"name": "depth", "counts": [0, 0, 120]}
    assert not diff(reals, *flags, "--tolerance", 4, status=0)["parts"]


CUBE = np.random.default_rng(3).normal(size=(1, 3, 4, 4)).astype(np.float32)
HOLED = np.where(CUBE.max() == CUBE, np.float32("nan"), CUBE)


@pytest.mark.parametrize(
    ("expected", "actual", "status", "said"),
    [
        (np.int32([2**31 - 1]), np.int32([2**31 - 2]), 1, ": 2147483646 for 2147483647\n"),
        (np.float32(1), np.float32(1 + 2**-23), 1, ": 1.0000001 for 1\n"),
        (np.float64(1), np.float64(1 + 1e-12), 0, "are equal as float32."),
        (CUBE, CUBE + 1, 1, "all 3 alike"),
        (np.zeros((3, 8, 8)), np.zeros((3, 8, 8)), 0, "taken as CHW"),
        (np.zeros((6, 8, 3)), np.zeros((6, 8, 3)), 0, "taken as HWC"),
        (np.zeros((2, 8, 30)), np.zeros((2, 8, 30)), 0, "taken as NCW"),
        (np.zeros((3,) * 6), np.indices((3,) * 6)[2] // 2, 1, "only slice 2 of axis 2 is wrong"),
        (CUBE, HOLED.transpose(0, 3, 2, 1), 1, " 1 of 48 "),
        (HOLED, HOLED.transpose(0, 2, 3, 1).ravel(), 1, "read as NHWC"),
        (CUBE.transpose(0, 2, 3, 1).ravel(), CUBE, 1, "expected ones are read as NHWC"),
    ],
)
def test_what_is_said_of_two_arrays(tmp_path, expected, actual, status, said):
    np.save(tmp_path / "a.npy", expected)
    np.save(tmp_path / "b.npy", actual)
    assert said in call("diff", tmp_path / "a.npy", tmp_path / "b.npy", status=status).stdout


def test_booleans_are_not_said_to_round(tmp_path):
    np.save(tmp_path / "a.npy", CUBE > 0)
    np.save(tmp_path / "b.npy", CUBE > 1)
    assert "Pattern" not in call("diff", tmp_path / "a.npy", tmp_path / "b.npy", status=1).stdout
