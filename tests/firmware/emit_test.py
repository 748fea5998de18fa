"""`armq emit`, and what a compiler makes of its headers."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "examples/demo/digits.pt2"


def armq(*words, status=0):
    command = [os.environ["ARMQ_COMMAND"], *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def compiler_errors(folder, source):
    flags = ["-std=c++20", "-fsyntax-only", "-fno-exceptions", "-fno-rtti", "-pedantic", "-Werror"]
    command = ["g++", *flags, f"-I{ROOT}/include", f"-I{ROOT}", f"-I{folder}", "-xc++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr


def test_headers_agree_with_inspect(tmp_path):
    source = ""
    for isa in ["portable", "helium"]:
        armq("emit", MODEL, "-o", tmp_path / f"{isa}.hpp", "--isa", isa)
        facts = json.loads(armq("inspect", MODEL, "--isa", isa, "--json").stdout)
        image = facts["inputs"][0]
        source += f"""
            #include "{isa}.hpp"
            static_assert({isa}::Model::isa == armq::Isa::{isa});
            static_assert({isa}::Model::arena_bytes == {facts["arena_bytes"]});
            static_assert({isa}::Model::inputs[0].shape == armq::Shape{{1, 1, 8, 8}});
            static_assert({isa}::Model::inputs[0].quantization.scale == {image["scale"]});
            static_assert({isa}::Model::inputs[0].quantization.zero_point == {image["zero_point"]});
        """
    assert compiler_errors(tmp_path, source) == ""


def test_saving_memory_keeps_the_layers_and_the_share_of_instructions():
    def facts(*flags):
        return json.loads(armq("inspect", MODEL, "--json", *flags).stdout)

    plain = facts("--isa", "portable")
    for percent in [0, 10, 1000]:
        saved = facts("--save-memory", "--overhead", percent)
        assert [row["name"] for row in saved["layers"]] == [row["name"] for row in plain["layers"]]
        assert saved["instructions"] <= plain["instructions"] * (1 + percent / 100)
        is_chained = any(layer["bands"] for layer in saved["layers"])
        assert is_chained == (saved["arena_bytes"] < plain["arena_bytes"]) == (percent != 0)
        assert max(layer["live_bytes"] for layer in saved["layers"]) <= saved["arena_bytes"]
    assert "for firmware" in armq("inspect", MODEL, "--save-memory", "--isa=neon", status=2).stderr


def test_an_input_by_rows_is_given_in_no_other_way(tmp_path):
    armq("emit", MODEL, "-o", tmp_path / "digits.hpp", "--input-rows")
    source = """
        #include "digits.hpp"
        static_assert(digits::Model::input_rows == 8 && digits::Model::input_row_bytes == 8);
        digits::Model::Arena arena;
        auto image = digits::Model::input(arena);
        bool is_done = digits::Model::run(arena);
    """
    errors = compiler_errors(tmp_path, source)
    assert errors.count("error:") == 2
    assert "asks for this input" in errors
    assert "a model that takes rows" in errors


def test_a_small_arena_and_a_later_format_do_not_compile(tmp_path):
    armq("emit", MODEL, "-o", tmp_path / "my model.hpp", "--name", "digits")
    source = """
        #include "my model.hpp"
        armq::StaticArena<digits::Model::arena_bytes - 1> arena;
        auto image = digits::Model::input(arena);
        struct Later : digits::Stored { static constexpr int format = 1000; };
        armq::StaticModel<Later> later;
    """
    errors = compiler_errors(tmp_path, source)
    assert "the arena is smaller" in errors
    assert "a later release of armq" in errors


def test_a_refused_layer_is_named_by_the_compiler(tmp_path):
    source = """
        #include <armq/firmware/compile.hpp>
        constexpr armq::Graph in_float() {
          armq::Graph graph;
          armq::Builder b(graph);
          const armq::ValueId x = b.input("x", armq::DType::float32, {4});
          b.set_outputs({b.layer("doubler").op(armq::Op::add, {x, x})});
          return graph;
        }
        armq::CompiledModel<in_float, armq::Isa::helium, armq::targets::u55> model;
    """
    errors = compiler_errors(tmp_path, source)
    assert "armq refuses this model" in errors
    assert '"doubler: ' in errors


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--isa", "avx2"], "portable or helium"),
        (["--name", "x{}"], "--name"),
        (["--max-arena", "100"], "arena limit"),
        (["--name", "class"], "--name"),
        (["--name", "EOF"], "--name"),
    ],
)
def test_a_refusal_leaves_no_file(tmp_path, flags, reason):
    assert reason in armq("emit", MODEL, "-o", tmp_path / "model.hpp", *flags, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("stem", "name"), [("kws-int8", "kws_int8"), ("8bit", "model_8bit"), ("class", "model_class")]
)
def test_any_file_name_gives_a_namespace(tmp_path, stem, name):
    armq("emit", MODEL, "-o", tmp_path / f"{stem}.hpp")
    assert f"\nnamespace {name} {{" in (tmp_path / f"{stem}.hpp").read_text()


def test_any_name_compiles_beside_the_standard_headers(tmp_path):
    functions = ["sin", "abs", "time", "signal", "index", "y1", "daylight", "main"]
    others = ["tm", "FILE", "size_t", "errno", "EOF", "linux", "std", "armq"]
    standard = ["algorithm", "cerrno", "cmath", "complex", "csignal", "cstdio", "cstring", "ctime"]
    ours, theirs = "", "".join(f"#include <{header}>\n" for header in standard)
    for stem in functions + others:
        armq("emit", MODEL, "-o", tmp_path / f"{stem}.hpp")
        name = stem if stem in functions else f"model_{stem}"
        ours += f'#include "{stem}.hpp"\nstatic_assert({name}::Model::arena_bytes > 0);\n'
    use = "int main() { return sin(1.0) + std::abs(-1) > time(nullptr); }\n"
    assert compiler_errors(tmp_path, theirs + ours + use) == ""
    assert compiler_errors(tmp_path, ours + theirs + use) == ""
