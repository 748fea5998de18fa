"""`armq quantize`: what it makes of float models, and of samples that it cannot use."""

import json

import numpy as np
import onnx
import pytest
from peers import command, tflite_test
from quantizer import models
from quantizer.models import Job

BUILDS = [
    models.conv1d,
    models.conv3d,
    models.transposed,
    models.conv_relu_concat,
    models.loop_to_threshold,
    models.float_counter,
    models.masked_attention,
    models.camera,
    models.quotient,
]
DEMO = command.ROOT / "examples" / "demo"


@pytest.mark.parametrize(("precision", "least"), [("int8", 27), ("a16w8", 40)])
@pytest.mark.parametrize("build", BUILDS, ids=lambda build: build.__name__)
def test_models_run_right_on_integers(build, precision, least, tmp_path):
    job = Job.of(build, tmp_path)
    assert job.quantize("--precision", precision)["warnings"] == []
    command.call("check", job.model, "--quantization", job.scheme, "--target", "tosa-int")
    assert job.sqnr() > least
    stored = {layer["dtype"] for layer in job.inspect()["layers"] if layer["macs"]}
    assert stored <= {None, "int8" if precision == "int8" else "int16"}


def causal(n, fill):
    return n.constant(np.triu(np.full((8, 8), fill), 1))


def padding(n, fill):
    is_padding = n.raw("Greater", n.input(8), n.constant([9, 9, 9, 0, 0, 0, 0, 0]), dtype="bool")
    return n.raw("Where", is_padding, n.constant(fill), n.constant(0))


@pytest.mark.parametrize("fill", [-np.inf, -1e9, -1e4])
@pytest.mark.parametrize("precision", ["int8", "a16w8"])
def test_masks_take_no_range_from_the_scores(fill, precision, tmp_path):
    def masked(n):
        scores = n.input(8, 8)
        both = n.raw("Add", scores, n.raw("Add", causal(n, fill), padding(n, fill)))
        shifted = n.raw("Add", n.raw("Add", scores, causal(n, fill)), n.input(8, low=-1, high=1))
        scaled = n.raw("Div", n.raw("Add", scores, causal(n, fill)), n.constant(4))
        return [n.raw("Softmax", logits) for logits in (both, shifted, scaled)]

    job = Job.of(masked, tmp_path)
    assert job.quantize("--precision", precision)["warnings"] == []
    assert job.sqnr() > (25 if precision == "int8" else 45)


def test_ids_in_floats_stay_exact(tmp_path):
    def embedding(n):
        ids = n.raw("Cast", n.input(1, 8, low=0, high=999), to=onnx.TensorProto.INT32)
        return n.raw("Gather", n.constant(n.random.normal(size=(1000, 4))), ids)

    job = Job.of(embedding, tmp_path)
    job.quantize()
    assert job.sqnr() > 30


def test_a_loop_that_would_stall_in_int8_gets_int16(tmp_path):
    def decay(n):
        body = n.subgraph("b")
        body.plain_input([], "int64")
        body.plain_input([], "bool")
        less = body.raw("Mul", body.input(8), body.constant(0.9))
        again = body.raw(
            "Greater", body.raw("ReduceMax", less, keepdims=0), body.constant(0.05), dtype="bool"
        )
        start = n.input(8, low=1, high=9)
        return n.raw("Loop", "", n.constant(True, "bool"), start, body=body.graph([again, less]))

    job = Job.of(decay, tmp_path)
    assert "does not end in int8" in job.quantize()["warnings"][-1]
    assert job.sqnr() > 20


def test_classes_that_take_turns_all_reach_the_ranges(tmp_path):
    job = Job.of(models.conv1d, tmp_path)
    job.quantize(samples=[[job.draw()[0] * (3 if i % 4 == 3 else 1)] for i in range(32)])
    assert job.tensors()["vin0"]["scale"] > 20 / 255


def test_doubtful_samples_and_poor_outputs_are_named(tmp_path):
    job = Job.of(lambda n: n.raw("Add", n.input(1, 8), n.input(1, 8), name="sum"), tmp_path)
    samples = [[job.draw()[0], np.zeros((1, 8), "f")] for _ in range(16)]
    samples[0][0] *= 1000
    said = " ".join(job.quantize(samples=samples)["warnings"])
    assert "sample 0 reaches" in said
    assert "'vin1' is zero in every sample" in said
    assert "the output 'v0_0' has an SQNR of only" in said


def test_a_relu_in_a_concat_needs_no_rescale_and_stays(tmp_path):
    job = Job.of(models.conv_relu_concat, tmp_path)
    job.quantize()
    assert len(job.tensors()) == 2
    assert job.inspect()["operators"]["rescale"] == 2
    (joined,) = job.run([job.draw()])
    assert joined[:, :, :4].min() == 0 > joined[:, :, 4:].min()


def test_a_loop_has_a_range_for_what_it_carries_and_for_what_it_reads(tmp_path):
    job = Job.of(models.loop_to_threshold, tmp_path)
    job.quantize()
    tops = {
        name.rsplit("_", 1)[0]: codes["scale"] * (np.iinfo(codes["type"]).max - codes["zero_point"])
        for name, codes in job.tensors().items()
    }
    assert 17.6 <= tops["grow/carried"] < 25
    assert 740 <= tops["grow/input"] < 1500


def test_a_counter_in_float_keeps_its_trips(tmp_path):
    job = Job.of(models.float_counter, tmp_path)
    job.quantize()
    np.testing.assert_allclose(job.run([job.draw()])[0], 7, rtol=1e-6)


def tflite_job(name, folder):
    net = tflite_test.built(tflite_test.case_named(name, "float32"))
    return Job(folder, tflite_test.saved(net, folder), net.sample)


def float_sqnr(job, *flags):
    samples = [job.draw() for _ in range(16)]
    expected = command.run(job.model, command.stack(samples), job.folder, *flags)
    return models.sqnr(expected, job.run(samples, *flags))


def test_state_is_calibrated_over_the_stream(tmp_path):
    job = tflite_job("ring_buffers", tmp_path)
    assert job.quantize()["warnings"] == []
    command.call("check", job.model, "--quantization", job.scheme, "--target", "tosa-int")
    assert float_sqnr(job, "--keep-state") > 30


def test_a_recurrent_layer_is_written_out_for_a_target_without_loops(tmp_path):
    def lstm(n):
        weights = (n.constant(n.random.normal(size=(1, 16, 4)) / 2) for _ in range(2))
        return n.multi("LSTM", [n.input(3, 1, 4), *weights], 1, hidden_size=4)

    job = Job.of(lstm, tmp_path)
    assert job.quantize("--target", "u55")["warnings"] == []
    command.call("check", job.model, "--quantization", job.scheme, "--target", "u55")
    assert job.sqnr() > 25
    assert len(json.loads(job.scheme.read_text())["layers"]) == 2


def test_weights_that_were_int8_keep_their_values(tmp_path):
    def stored(n):
        codes = n.constant(n.random.integers(-90, 91, (40, 8)), "int8")
        return n.raw("MatMul", n.input(1, 40), n.raw("DequantizeLinear", codes, n.constant(0.01)))

    job = Job.of(stored, tmp_path)
    job.quantize("--precision", "a16w8")
    assert job.sqnr() > 75


@pytest.mark.parametrize(
    ("build", "precision", "method", "gain"),
    [
        (models.uneven_channels, "int8", "equalized channels", 10),
        (models.few_directions, "a16w8", "weights rounded by result", 6),
        (models.camera, "a16w8", "corrected biases", 3),
    ],
)
def test_each_method_lowers_the_noise(build, precision, method, gain, tmp_path):
    job = Job.of(build, tmp_path)
    report = job.quantize("--precision", precision)
    (trial,) = (trial for trial in report["methods"] if trial["name"] == method)
    assert trial["kept"]
    assert job.sqnr() > trial["sqnr_without"] + gain


def test_a_range_leaves_out_what_its_activation_ignores(tmp_path):
    job = Job.of(
        lambda n: n.raw("Tanh", n.raw("Mul", *[n.input(1, 500, low=-9, high=9) for _ in "ab"])),
        tmp_path,
    )
    job.quantize()
    assert job.sqnr() > 25
    assert [codes["scale"] for codes in job.tensors().values()][2] < 12 / 255


def test_pixels_are_codes_exactly(tmp_path):
    job = Job.of(models.conv_relu_concat, tmp_path)
    random = np.random.default_rng(0)
    job.quantize(
        samples=[[random.integers(-40, 200, (1, 3, 8, 8)).astype("f") / 8] for _ in range(8)]
    )
    assert job.tensors()["vin0"] == {"type": "int8", "scale": 0.125, "zero_point": -88}


def test_threads_change_no_byte(tmp_path):
    job = Job.of(models.of_everything, tmp_path)
    samples = [job.draw() for _ in range(16)]
    job.quantize(samples=samples)
    alone = job.scheme.read_bytes()
    job.quantize("--threads", 3, samples=samples)
    assert job.scheme.read_bytes() == alone


def test_mixed_precision_widens_what_helps(tmp_path):
    job = Job.of(models.one_fine_layer, tmp_path)
    samples = [job.draw() for _ in range(16)]
    narrow = job.quantize(samples=samples)
    goal = narrow["sqnr"] + 10
    report = job.quantize("--precision", "mixed", "--sqnr", goal, samples=samples)
    assert report["steps"][0] == narrow["steps"][0]
    assert [step["sqnr"] >= goal for step in report["steps"]][-2:] == [False, True]
    assert report["steps"][-1]["wide_share"] < 0.1
    assert job.sqnr() > goal - 2


def test_mixed_precision_reaches_what_a16w8_does(tmp_path):
    job = Job.of(models.one_large_channel, tmp_path)
    samples = [job.draw() for _ in range(16)]
    goal = job.quantize("--precision", "a16w8", samples=samples)["sqnr"] - 1
    report = job.quantize("--precision", "mixed", "--sqnr", goal, samples=samples)
    assert report["meets_goal"]
    assert job.sqnr() > goal - 2


def test_the_share_of_wide_multiply_adds_counts_every_kind_of_layer(tmp_path):
    def layers(n):
        x = models.conv(n, n.input(1, 3, 4, 5), (2, 3, 1, 1))
        return models.linear(n, n.raw("Flatten", x), 40, 7)

    report = Job.of(layers, tmp_path).quantize("--precision", "mixed", "--sqnr", 99, status=1)
    shares = {round(step["wide_share"] * (120 + 280)) for step in report["steps"]}
    assert shares in ({0, 120, 400}, {0, 280, 400})


def test_an_arena_bounds_the_widening(tmp_path):
    job = Job.of(models.one_fine_layer, tmp_path)
    samples = [job.draw() for _ in range(16)]
    narrow = job.quantize(samples=samples)
    arena = narrow["steps"][0]["arena_bytes"]
    report = job.quantize("--precision", "mixed", "--arena", arena, samples=samples)
    assert report["sqnr"] > narrow["sqnr"] + 10
    assert (
        job.inspect("--isa", "helium")["arena_bytes"] == report["steps"][-1]["arena_bytes"] <= arena
    )


@pytest.mark.parametrize(
    ("goal", "words"), [("--sqnr", "dB at best"), ("--arena", "bytes in int8 already")]
)
def test_a_goal_out_of_reach_writes_no_scheme(goal, words, tmp_path):
    job = Job.of(models.conv1d, tmp_path)
    job.scheme.write_text("earlier")
    assert words in job.call("--precision", "mixed", goal, 100, status=1).stdout
    assert job.scheme.read_text() == "earlier"


@pytest.mark.parametrize("flags", [["--precision", "mixed"], ["--sqnr", "30"]])
def test_mixed_precision_and_a_goal_go_together(flags, tmp_path):
    assert "goes with a goal" in Job.of(models.conv1d, tmp_path).call(*flags, status=2).stderr


def test_samples_that_tell_nothing_are_refused(tmp_path):
    job = Job.of(models.conv1d, tmp_path)
    holed = [job.draw() for _ in range(9)]
    holed[5][0][0, 1, 2] = np.inf
    for samples, words in [
        ([job.draw() for _ in range(7)], "has 7 calibration samples, but needs at least 8"),
        ([job.draw()] * 20, "all 20 calibration samples are the same"),
        (holed, "sample 5 has inf at position 32 of the input 'vin0'"),
    ]:
        assert words in job.call("--html", tmp_path / "page.html", samples=samples, status=2).stderr
    assert not job.scheme.exists()
    assert not (tmp_path / "page.html").exists()


def test_a_layer_that_gives_nan_is_named(tmp_path):
    job = Job.of(lambda n: n.raw("Sqrt", n.input(1, 50), name="root"), tmp_path)
    assert "root: is NaN for sample 0" in job.call(status=2).stderr


def test_a_branch_that_no_sample_takes_is_named(tmp_path):
    def branch(n):
        x, then, otherwise = n.input(1, 4), n.subgraph("t"), n.subgraph("e")
        is_huge = n.raw("Greater", n.raw("ReduceMax", x, keepdims=0), n.constant(99), dtype="bool")
        rare = then.raw("Mul", then.raw("Softmax", x, name="rare"), x)
        return n.raw(
            "If",
            is_huge,
            then_branch=then.graph([rare]),
            else_branch=otherwise.graph([otherwise.raw("Neg", x)]),
        )

    assert "rare: no calibration sample" in Job.of(branch, tmp_path).call(status=2).stderr


def test_a_quantized_model_is_refused(tmp_path):
    flags = [DEMO / "calibration.npy", "-o", tmp_path / "scales.json"]
    said = command.call("quantize", DEMO / "digits.pt2", *flags, status=2).stderr
    assert "is quantized already" in said


def test_names_stay_text_in_the_file_and_on_the_page(tmp_path):
    job = Job.of(models.conv1d, tmp_path)
    model = onnx.load(job.model)
    for node in model.graph.node:
        node.name = '<b>"\\\x1b'
    onnx.save(model, job.model)
    job.quantize("--html", tmp_path / "page.html")
    assert list(job.tensors()) == ["vin0", '<b>"\\\\x1b#1', '<b>"\\\\x1b']
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page
    assert page.count("<figure>") == 3
    assert float_sqnr(job) > 27
