"""The file of `armq quantize`: edits, wrong edits, other models, and the stored format."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from peers import command
from quantizer import models
from quantizer.models import Job

DATA = Path(__file__).parent / "data"


@pytest.fixture
def job(tmp_path):
    """`models.of_everything`, and the scheme that the first release of format 1 made for it."""
    shutil.copy(DATA / "model.onnx", tmp_path)
    shutil.copy(DATA / "format1.json", tmp_path / "scales.json")
    shapes = [(1, 3, 16, 16), (1, 6)]
    waves = [(np.arange(np.prod(shape)) * 37 % 201 / 100 - 1).reshape(shape) for shape in shapes]
    return Job(tmp_path, tmp_path / "model.onnx", lambda: [wave.astype("f") for wave in waves])


def edit(job, change):
    scheme = json.loads(job.scheme.read_text())
    change(scheme)
    job.scheme.write_text(json.dumps(scheme, sort_keys=True))


def refusal(job):
    said = command.call("inspect", job.model, "--quantization", job.scheme, status=2).stderr
    assert said.startswith(f"armq: {job.scheme}: ")
    return said


def outputs_crc(job, *flags):
    return zlib.crc32(b"".join(y.tobytes() for y in job.run([job.draw()], *flags)))


def test_format_1_gives_the_same_bytes(job):
    assert outputs_crc(job, "--isa", "reference") == outputs_crc(job) == 678865981
    assert job.sqnr() > 25


def test_saving_it_another_way_changes_nothing(job):
    before = outputs_crc(job)
    edit(job, lambda scheme: None)
    text = json.dumps(json.loads(job.scheme.read_text()), indent="\t")
    job.scheme.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert outputs_crc(job) == before


def test_an_edit_takes_effect(job):
    wide = {"type": "int16", "scale": 2**-14, "zero_point": 0}
    edit(job, lambda scheme: scheme["tensors"].update(vin0=wide))
    end = job.inspect()["inputs"][0]
    assert (end["dtype"], end["scale"]) == ("int16", 2**-14)
    assert job.sqnr() > 25


def first_layer(scheme):
    return scheme["layers"]["v0_0"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: s["tensors"]["vin0"].update(scale=0), "the tensor 'vin0': 'scale' must be"),
        (lambda s: s["tensors"]["vin0"].update(scale="0.1"), "the tensor 'vin0': 'scale' must be"),
        (lambda s: s["tensors"]["vin0"].update(type="int4"), "the tensor 'vin0': 'type' must be"),
        (lambda s: s["tensors"]["vin0"].update(zero_point=128), "'vin0': 'zero_point' must be"),
        (lambda s: s["tensors"]["vin0"].update(zero_point=0.5), "'vin0': 'zero_point' must be"),
        (lambda s: s["tensors"]["vin0"].pop("zero_point"), "'vin0': 'zero_point' must be"),
        (lambda s: s["tensors"]["vin0"].update(scael=1), "'vin0': has the key 'scael'"),
        (lambda s: s["tensors"].pop("vin0"), "nothing is given for its tensor 'vin0'"),
        (lambda s: s["tensors"].update(x=s["tensors"]["vin0"]), "the model has no tensor 'x'"),
        (lambda s: s["layers"].pop("v0_0"), "nothing is given for its layer 'v0_0'"),
        (lambda s: first_layer(s)["scales"].reverse(), "the layer 'v0_0': its codes, scales"),
        (lambda s: first_layer(s).pop("output_gains"), "the layer 'v0_0': its codes, scales"),
        (lambda s: first_layer(s)["bias"].pop(), "the layer 'v0_0': has other numbers of channels"),
        (lambda s: first_layer(s).update(offset=10**9), "the layer 'v0_0': 'shape' and 'offset'"),
        (lambda s: s.update(weights={"file": "../w.bin"}), "a file in the same folder"),
        (lambda s: s.update(format=2), "has format 2, but this armq reads up to 1"),
        (lambda s: s.pop("format"), "is not from `armq quantize`"),
    ],
)
def test_a_wrong_edit_is_refused(job, change, words):
    edit(job, change)
    assert words in refusal(job)


def test_broken_text_is_refused(job):
    lines = job.scheme.read_text().splitlines(keepends=True)
    job.scheme.write_text("".join(lines[:5] + lines[4:]))
    assert "the tensor 'vin0' is given twice" in refusal(job)
    job.scheme.write_text("".join(lines).replace('"scale":', '"scale"', 1))
    assert "in line 5" in refusal(job)


def test_a_model_that_was_trained_further_is_refused(job):
    model = onnx.load(job.model)
    weights = numpy_helper.to_array(model.graph.initializer[0]).copy()
    weights.flat[7] += 0.001
    model.graph.initializer[0].raw_data = weights.tobytes()
    onnx.save(model, job.model)
    assert "the layer 'v0_0': was rounded from other weights" in refusal(job)


def test_the_scheme_is_never_written_over_by_its_reader(job):
    flags = ["--quantization", job.scheme, "-o", job.scheme]
    assert "is read by this command" in command.call("lower", job.model, *flags, status=2).stderr


def test_large_weights_lie_beside_it(tmp_path):
    job = Job.of(lambda n: models.linear(n, n.input(1, 16), 16, 4200), tmp_path)
    job.quantize()
    (weights,) = tmp_path.glob("weights-*.bin")
    assert weights.stat().st_size == 16 * 4200
    assert job.sqnr() > 35
    weights.write_bytes(weights.read_bytes()[::-1])
    assert "its codes, scales or gains have changed" in refusal(job)
    weights.unlink()
    assert weights.name in refusal(job)
