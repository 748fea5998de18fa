"""No command loses a file, or leaves one that misleads."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli.command_test import REALS, RESULTS, armq, refusal, save_model
from onnx import TensorProto, helper


@pytest.fixture(autouse=True)
def workplace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """A folder with model.onnx, its weights in model.onnx.data, and x.npy."""
    monkeypatch.setenv("ARMQ_COMMAND", str(Path(os.environ["ARMQ_COMMAND"]).resolve()))
    monkeypatch.chdir(tmp_path)
    model = onnx.load(save_model(tmp_path / "model.onnx"))
    onnx.save(
        model,
        "model.onnx",
        save_as_external_data=True,
        location="model.onnx.data",
        size_threshold=0,
    )
    np.save("x.npy", REALS)


def save_negations(name: str, count: int) -> str:
    """A model with this many outputs, each with the shape of its input."""
    ends = [
        helper.make_tensor_value_info(f"t{i}", TensorProto.FLOAT, REALS.shape)
        for i in range(count + 1)
    ]
    nodes = [helper.make_node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in range(count)]
    graph = helper.make_graph(nodes, "negations", ends[:1], ends[1:])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), name)
    return name


def contents(folder: str = ".") -> dict[str, bytes]:
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refusal_that_changes_nothing(*words: object) -> str:
    before = contents()
    said = refusal(*words)
    assert contents() == before
    return said


WRITERS = {
    "lower": ["lower", "model.onnx", "-o"],
    "emit": ["emit", "model.onnx", "--name", "net", "-o"],
    "diff": ["diff", "model.onnx", "x.npy", "--html"],
    "inspect": ["inspect", "model.onnx", "--html"],
}


@pytest.mark.parametrize("source", ["model.onnx", "model.onnx.data"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("writer", WRITERS)
def test_no_file_replaces_the_model_or_its_weights(writer: str, link, source: str) -> None:
    if link:
        link(source, "alias")
    said = refusal_that_changes_nothing(*WRITERS[writer], "alias" if link else f"./{source}")
    assert "is read by this command" in said


def test_no_page_replaces_what_it_compares() -> None:
    armq("run", "model.onnx", "x.npy", "-o", "out")
    other = save_model(Path("other.onnx"))
    for words in [
        ["model.onnx", "x.npy", "--html", "x.npy"],
        ["model.onnx", "x.npy", "--against", "out", "--html", "out/output_0.npy"],
        [other, "x.npy", "--against", "model.onnx", "--html", "model.onnx.data"],
        ["out/output_0.npy", "out/output_0.npy", "--html", "out/output_0.npy"],
    ]:
        assert "is read by this command" in refusal_that_changes_nothing("diff", *words)


@pytest.mark.parametrize("source", ["out/output_0.npy", "out/output_1.npy"])
def test_a_run_neither_replaces_nor_removes_its_input(source: str) -> None:
    armq("run", save_negations("two.onnx", 2), "x.npy", "-o", "out")
    one = save_negations("one.onnx", 1)
    assert "is read by" in refusal_that_changes_nothing("run", one, source, "-o", "out")


def test_results_are_not_written_through_links_onto_other_files() -> None:
    Path("out").mkdir()
    Path("out/output_0.npy").symlink_to("../model.onnx.data")
    assert "is read by" in refusal_that_changes_nothing("run", "model.onnx", "x.npy", "-o", "out")
    Path("out/output_0.npy").unlink()
    Path("out/output_0.npy").symlink_to("output_1.npy")
    two = save_negations("two.onnx", 2)
    assert "linked to another" in refusal_that_changes_nothing("run", two, "x.npy", "-o", "out")


def test_the_hugging_face_cache_is_read_and_kept() -> None:
    snapshot = Path("snapshots/main")
    snapshot.mkdir(parents=True)
    Path("blobs").mkdir()
    for name, blob in [("model.onnx", "1f"), ("model.onnx.data", "2e")]:
        Path(name).rename(f"blobs/{blob}")
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    armq("run", snapshot / "model.onnx", "x.npy", "-o", "out")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), RESULTS)
    said = refusal_that_changes_nothing("lower", snapshot / "model.onnx", "-o", "blobs/2e")
    assert "is read by" in said


@pytest.mark.parametrize("writer", WRITERS)
def test_a_read_only_file_stays(writer: str) -> None:
    Path("kept").write_text("precious")
    Path("kept").chmod(0o444)
    assert "kept: is read-only" in refusal_that_changes_nothing(*WRITERS[writer], "kept")


@pytest.mark.parametrize("kept", ["out/output_0.npy", "out/output_1.npy"])
def test_a_read_only_result_stays(kept: str) -> None:
    armq("run", save_negations("two.onnx", 2), "x.npy", "-o", "out")
    Path(kept).chmod(0o444)
    assert "is read-only" in refusal_that_changes_nothing("run", "model.onnx", "x.npy", "-o", "out")


@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/fd/1", "alias"])
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_stream_keeps_what_it_has(mode: str, stream: str) -> None:
    Path("alias").symlink_to("/dev/stdout")
    armq(*WRITERS["emit"], "net.hpp")
    command = [os.environ["ARMQ_COMMAND"], *WRITERS["emit"], stream]
    with Path("log").open(mode, buffering=0) as log:
        log.write(b"before\n")
        subprocess.run(command, stdout=log, check=True)
        log.write(b"after\n")
    assert Path("log").read_bytes() == b"before\n" + Path("net.hpp").read_bytes() + b"after\n"
    assert armq(*WRITERS["emit"], stream).stdout == Path("net.hpp").read_text()


def test_a_run_takes_the_place_of_the_whole_earlier_one() -> None:
    armq("run", save_negations("twelve.onnx", 12), "x.npy", "-o", "out", "--layers")
    own = ["notes.txt", "output_best.npy", "output_01.npy", "output_1.npy.bak", "layer_norm.npy"]
    for name in own:
        Path("out", name).write_text("mine")
    armq("run", "model.onnx", "x.npy", "-o", "out")
    assert {path.name for path in Path("out").iterdir()} == {"output_0.npy", *own}


@pytest.mark.parametrize("name", ["output_1.npy", "output_7.npy", "layer_3_relu.npy"])
def test_a_users_array_with_a_results_name_is_not_removed(name: str) -> None:
    armq("run", save_negations("two.onnx", 2), "x.npy", "-o", "out")
    np.save(f"out/{name}", REALS)
    said = refusal_that_changes_nothing("run", "model.onnx", "x.npy", "-o", "out")
    assert f"{name}: would be taken for a result" in said


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_leaves_the_earlier_one(interruption: signal.Signals) -> None:
    """The second result goes to a pipe that is too small, which holds the command in mid-write."""
    two = save_negations("two.onnx", 2)
    armq("run", two, "x.npy", "-o", "out")
    Path("out/output_1.npy").unlink()
    before = contents("out")
    Path("out/output_1.npy").symlink_to("/dev/stdout")
    np.save("many.npy", np.ones((2000, *REALS.shape), np.float32))
    with subprocess.Popen(
        [os.environ["ARMQ_COMMAND"], "run", two, "many.npy", "-o", "out"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(interruption, signal.SIG_DFL),
    ) as process:
        assert process.stdout.read(1)
        assert list(Path("out").glob(".armq-*"))
        process.send_signal(interruption)
        process.communicate(timeout=60)
    assert process.returncode == -interruption
    Path("out/output_1.npy").unlink()
    assert contents("out") == before
