"""`armq.tosa` against the reference model for which it stands in."""

import armq
import numpy as np
import pytest
from formats.tosa_test import inputs, model  # noqa: F401
from peers.command import ROOT
from tosa_tools import tosa_reference_model

# As ExecuTorch's Arm tester calls it.
OPTIONS = {"verbosity": "NONE", "initialize_variable_tensor_from_numpy": True, "debug_mode": None}


@pytest.fixture
def graph(request):
    return request.getfixturevalue("model").read_bytes()


@pytest.fixture
def arrays(request):
    return request.getfixturevalue("inputs")


@pytest.mark.parametrize("level", ["NONE", "EIGHTK"])
@pytest.mark.parametrize(
    "disguise", [np.asarray, np.asfortranarray, lambda x: x.ravel().view("u1")]
)
def test_gives_the_same_results_and_status(graph, arrays, disguise, level):
    given = [disguise(array) for array in arrays]
    ours, status = armq.tosa.run(graph, given, tosa_level=level, **OPTIONS)
    theirs, their_status = tosa_reference_model.run(graph, given, tosa_level=level, **OPTIONS)
    assert (status.name, status.value) == (their_status.name, their_status.value)
    for found, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("run", [armq.tosa.run, tosa_reference_model.run])
def test_both_raise_value_errors(graph, arrays, run):
    with pytest.raises(ValueError, match="input"):
        run(graph, arrays[:2])
    with pytest.raises(ValueError, match="input"):
        run(graph, [arrays[0][:, 1:], *arrays[1:]])


def test_refuses_what_it_cannot_honour(graph, arrays):
    with pytest.raises(armq.UnsupportedError, match="precise_mode"):
        armq.tosa.run(graph, arrays, precise_mode=1)
    with pytest.raises(TypeError, match="verbose"):
        armq.tosa.run(graph, arrays, verbose=True)
    with pytest.raises(ValueError, match="pt2 model"):
        armq.tosa.run((ROOT / "examples" / "demo" / "digits.pt2").read_bytes(), arrays)
    with pytest.raises(ValueError, match="the model"):
        armq.tosa.run(graph[:200], arrays)
