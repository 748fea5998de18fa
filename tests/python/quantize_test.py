"""`Model.quantize`, and models with a scheme."""

import pickle
from pathlib import Path

import armq
import numpy as np
import pytest

from cli import command_test

DEMO = Path(__file__).parents[2] / "examples/demo"
FLOAT = DEMO / "digits_float.pt2"
IMAGES = np.load(DEMO / "images.npy")[:8]


def test_it_is_the_commands_and_needs_no_file_once_pickled(tmp_path: Path) -> None:
    samples, ours, theirs = tmp_path / "x.npy", tmp_path / "ours.json", tmp_path / "theirs.json"
    np.save(samples, np.load(DEMO / "calibration.npy")[:8])
    copy = tmp_path / "float.pt2"
    copy.write_bytes(FLOAT.read_bytes())
    original = armq.load(copy)
    made = original.quantize(iter(np.load(samples)))
    made.save(ours)
    assert str(made) == command_test.armq("quantize", copy, samples, "-o", theirs).stdout
    assert ours.read_bytes() == theirs.read_bytes()
    assert made.meets_goal
    assert made.model.check("tosa-int")
    with pytest.raises(armq.InvalidError, match="is read by"):
        made.save(copy)

    pickled = pickle.dumps(armq.load(FLOAT, quantization=theirs))
    theirs.unlink()
    np.testing.assert_array_equal(pickle.loads(pickled).run(IMAGES), made.model.run(IMAGES))
    assert 20 < made.model.eval(IMAGES, against=original).sqnr_db < 60
    assert not made.model.diff(IMAGES[0], against=FLOAT).first_parting


def test_a_goal_goes_with_mixed() -> None:
    with pytest.raises(armq.InvalidError, match="goes with a goal"):
        armq.load(FLOAT).quantize(IMAGES, sqnr=30)
