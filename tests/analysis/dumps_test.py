"""`armq diff` against a folder of tensors."""

import numpy as np
import onnx
import pytest
from analysis.hunt import LAYERS, causes_of, layers_of, network, parting
from peers.command import call
from peers.onnx_model import Net, run_onnxruntime


@pytest.mark.parametrize("kept", [["stem", "sum", "head"], ["left", "pool"], ["head"]])
def test_layers_that_a_dump_lacks_are_not_blamed(hunt, kept):
    tensors = {name: tensor for name, tensor in hunt.run_on_armq().items() if name in kept}
    report = hunt.diff(hunt.dump(tensors), status=0)
    assert [layer["name"] for layer in report["layers"] if layer["own"]] == kept
    doubt = "" if "head" in kept else ", but the other side does not show the output head"
    assert report["verdict"] == f"No layer parts{doubt}."


def test_a_fault_in_an_unseen_layer_names_the_span(hunt):
    tensors = hunt.run_on_device(fault="scale", at="left")
    del tensors["left"]
    report = hunt.diff(hunt.dump(tensors))
    assert parting(report) == ["right"]
    assert layers_of(report)["right"]["unseen_since"] == "left"


def one_step_in_one_place(codes):
    codes.flat[100] += 1


def noise_everywhere(codes):
    codes[...] = np.random.default_rng(1).integers(-128, 128, codes.shape)


@pytest.mark.parametrize("spoil", [one_step_in_one_place, noise_everywhere])
@pytest.mark.parametrize("at", ["stem", "right", "head"])
def test_one_spoilt_file_is_found(hunt, spoil, at):
    tensors = hunt.run_on_armq()
    spoil(tensors[at])
    assert hunt.diff(hunt.dump(tensors))["first_parting"] == at


def unsigned(codes):
    return (codes.astype(int) + 128).astype(np.uint8)


STORAGE = {
    "raw unsigned": (".bin", unsigned),
    "raw reals": (".raw", lambda codes: (codes * np.float32(18 / 255)).astype("<f4")),
    "int64": (".npy", lambda codes: codes.astype(np.int64)),
    "unsigned in int16": (".npy", lambda codes: unsigned(codes).astype(np.int16)),
    "float64": (".npy", lambda codes: codes.astype(np.float64)),
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("at", [None, "left"])
def test_codes_are_known_in_any_type(hunt, storage, at):
    suffix, store = STORAGE[storage]
    tensors = hunt.run_on_device(fault="relu", at=at) if at else hunt.run_on_armq()
    dump = hunt.dump({name: store(codes) for name, codes in tensors.items()}, suffix)
    report = hunt.diff(dump, status=1 if at else 0)
    assert (parting(report), report["strays"]) == ([at] if at else [], [])
    assert all(layers_of(report)[name]["own"] for name in LAYERS)


@pytest.mark.parametrize("storage", ["raw reals", "int64", "unsigned in int16", "float64"])
@pytest.mark.parametrize("at", ["right", "head"])
def test_a_value_beyond_all_codes_is_found(hunt, storage, at):
    suffix, store = STORAGE[storage]
    tensors = {name: store(codes) for name, codes in hunt.run_on_armq().items()}
    tensors[at][0, 2, 3, 4] = 1e10 if storage == "raw reals" else 300
    report = hunt.diff(hunt.dump(tensors, suffix))
    own = layers_of(report)[at]["own"]
    assert (report["first_parting"], own["largest_at"]) == (at, [0, 2, 3, 4])


def test_a_tosa_file_knows_codes_in_the_type_of_its_sums(hunt):
    hunt.model = hunt.tosa("model")
    np.save(hunt.input, np.rint(hunt.image * 30).astype(np.int8))
    call("run", hunt.model, hunt.input, "-o", hunt.folder / "out")
    codes = np.load(hunt.folder / "out" / "output_0.npy").astype(int)
    dump = hunt.dump({"head": codes})
    assert hunt.diff(dump, status=0)["verdict"] == "No layer parts."
    codes[0, 2, 3, 4] = 300
    np.save(next(dump.iterdir()), codes)
    report = hunt.diff(dump)
    assert layers_of(report)[report["first_parting"]]["own"]["differing"] == 1


def test_noise_among_dequantized_layers_is_found(hunt):
    net, stored = network()
    onnx.save(net.model([net.raw("Identity", stored[n]) for n in LAYERS]), hunt.folder / "reals")
    [reals] = run_onnxruntime(hunt.folder / "reals", [[hunt.image]])
    tensors = dict(zip(LAYERS, reals, strict=True))
    tensors["head"][...] = np.random.default_rng(1).normal(size=tensors["head"].shape)
    assert parting(hunt.diff(hunt.dump(tensors))) == ["head"]


def test_blame_does_not_depend_on_the_order_of_files(hunt):
    """Many layers have one shape, and the first is spoilt so that it resembles nothing."""

    def save(name, shift):
        net = Net("int8", np.random.default_rng(0))
        stored = [net.input(1, 3, 10, 12)]
        for i in range(16):
            real = net.raw("Conv", stored[-1], *net.layer(stored[-1], (3, 3, 1, 1), biases=3))
            net.nodes[-1].name = f"layer{i}"
            if shift and i == 0:
                real = net.raw("Transpose", real, perm=[0, 1, 3, 2])
                real = net.raw("Reshape", real, net.integers([1, 3, 10, 12]))
            stored.append(net.rounded(real, (-9, 9)))
        onnx.save(net.model(stored[1:] if name == "device" else stored[-1:]), hunt.folder / name)
        return hunt.folder / name

    hunt.model = save("sound", False)
    (results,) = run_onnxruntime(save("device", True), [[hunt.image]])
    (hunt.folder / "dump").mkdir()
    for i, result in enumerate(reversed(results)):
        np.save(hunt.folder / "dump" / f"{i}.npy", result)
    assert parting(hunt.diff(hunt.folder / "dump")) == ["layer0"]


def test_a_dump_may_hold_other_things(hunt):
    dump = hunt.dump(hunt.run_on_armq())
    (dump / "t0.npy").rename(dump / "T0.NPY")
    (dump / "._t1.npy").write_bytes(b"\0\5\x16\7")
    (dump / "old.bin").mkdir()
    (dump / "nothing.raw").touch()
    np.save(dump / "roi.npy", np.zeros((0, 4)))
    report = hunt.diff(dump, status=0)
    assert sorted(report["strays"]) == ["nothing.raw", "roi.npy"]
    assert all(layers_of(report)[name]["own"] for name in LAYERS)


@pytest.mark.parametrize("suffix", [".npy", ".bin"])
def test_sums_beside_codes_are_not_taken_for_codes(hunt, suffix):
    tensors = hunt.run_on_armq()
    sums = -np.random.default_rng(0).integers(1, 100, tensors["right"].shape, np.int32)
    assert hunt.diff(hunt.dump(tensors | {"right": sums}, suffix), status=0)["strays"]


def test_a_raw_file_is_of_one_type(hunt):
    """Booleans take as many bytes as the codes of the layers before them."""
    net, stored = network()
    is_positive = net.raw("Greater", stored["head"], net.constant(0.0), dtype="bool")
    onnx.save(net.model([is_positive]), hunt.model)
    call("run", hunt.model, hunt.input, "-o", hunt.folder / "out")
    answers = np.load(hunt.folder / "out" / "output_0.npy")
    report = hunt.diff(hunt.dump({"head": answers, "pool": answers}, ".bin"), status=0)
    assert [layer["dtype"] for layer in report["layers"] if layer["own"]] == ["bool"]


def test_an_output_that_two_layers_share_is_found(hunt):
    """armq's run must drift from the float evaluation, so that the match is not exact."""
    net, stored = network("int16")
    curve = net.op("Tanh", stored["head"], out=(-1, 1))
    onnx.save(net.model([net.op("Transpose", curve, perm=[0, 2, 3, 1])]), hunt.model)
    assert hunt.diff(status=0)["layers"][-1]["accumulated"]["differing"] > 0
    call("run", hunt.model, hunt.input, "-o", hunt.folder / "out")
    assert hunt.diff(hunt.folder / "out", status=0)["layers"][-1]["tensor"] == "output_0.npy"


def test_an_output_of_nans_parts(hunt):
    np.save(hunt.folder / "output.npy", np.full((1, 6, 5, 6), np.nan))
    report = hunt.diff(hunt.folder / "output.npy")
    assert (parting(report), causes_of(report)) == (["head"], ["not_finite"])


def test_a_tolerance_excuses_a_device_that_rounds_otherwise(hunt):
    tensors = hunt.run_on_armq()
    one_step_in_one_place(tensors["head"])
    assert not hunt.diff(hunt.dump(tensors), "--tolerance", 1, status=0)["parts"]
