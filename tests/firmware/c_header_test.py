"""`armq emit -o NAME.h`, as C programs use it."""

import json
import os
import shutil

import numpy as np
import pytest
from firmware.c_program import build_and_run, emit, save_net, tool
from peers.command import COMMAND, ROOT, call
from peers.tflite_cases import conv
from peers.tflite_model import Codes
from peers.tflite_state_cases import assign, join, read, tail, variable

DIGITS = ROOT / "examples/demo/digits.pt2"
SAMPLE = ROOT / "examples/firmware/sample.npy"
HOSTILE = 'a*/ "b" \\\n#error ??/\n\x01' + "7 é %s"
DUMP = """
    static void dump(void* folder, const armq_layer* layer) {
      char path[200];
      printf("%d %s\\n", layer->index, layer->name);
      if (layer->file == NULL) return;
      snprintf(path, sizeof path, "%s/%s", (char*)folder, layer->file);
      FILE* file = fopen(path, "wb");
      fwrite(layer->header, 1, layer->header_bytes, file);
      fwrite(layer->data, 1, layer->bytes, file);
      fclose(file);
    }
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_models_link_together_and_share_an_arena(tmp_path):
    def hostile_rings(net):
        x = net.input(1, 1, 2, 3)
        past = variable(net, x.codes, 1, 4, 2, 3)
        window = join(net, read(net, past, x.codes), x, 1)
        assign(net, past, tail(net, window, 1, 1))
        outputs = conv(net, window, (4, 5, 1, 3))
        for tensor in net.graph.tensors:
            tensor.name = HOSTILE + tensor.name
        return outputs

    [stream] = save_net(tmp_path / "rings.tflite", "int8", hostile_rings, samples=9)
    emit(tmp_path / "rings.tflite", tmp_path / "rings.h", "--self-test", stream, "--layer-hook")
    emit(DIGITS, tmp_path / "digits.h", "--self-test", SAMPLE, "--section", ".slow_flash")
    facts = json.loads(call("inspect", DIGITS, "--isa", "portable", "--json").stdout)
    image = facts["inputs"][0]

    printed = build_and_run(
        tmp_path,
        f"""
        ARMQ_ALIGNED static uint8_t arena[DIGITS_ARENA_BYTES + 16], state[RINGS_STATE_BYTES + 16];
        static armq_status run_digits(void* at, size_t bytes) {{
          const armq_context context = {{.arena = at, .arena_bytes = bytes}};
          assert((digits_input0(&context) == NULL) == (digits_reset(&context) != ARMQ_OK));
          return digits_run(&context);
        }}
        static armq_status run_rings(void* at, size_t bytes) {{
          const armq_context context = {{arena, sizeof arena, at, bytes, NULL, NULL, NULL}};
          return rings_run(&context);
        }}
        int main(void) {{
          const int shape[] = DIGITS_INPUT0_SHAPE;
          assert(sizeof shape == 4 * sizeof(int) && shape[3] == 8 && DIGITS_INPUT0_DIM2 == 8);
          assert(DIGITS_ARENA_BYTES == {facts["arena_bytes"]} && DIGITS_STATE_BYTES == 0);
          assert(DIGITS_CONSTANT_BYTES == {facts["constant_bytes"]});
          assert(DIGITS_INPUT0_SCALE == {image["scale"]}f);
          assert(DIGITS_INPUT0_ZERO_POINT == {image["zero_point"]});

          assert(run_digits(arena + 16, DIGITS_ARENA_BYTES) == ARMQ_OK);
          assert(run_digits(arena, DIGITS_ARENA_BYTES - 1) == ARMQ_ARENA_TOO_SMALL);
          assert(run_digits(NULL, DIGITS_ARENA_BYTES) == ARMQ_ARENA_TOO_SMALL);
          assert(run_digits(arena + 8, DIGITS_ARENA_BYTES) == ARMQ_MISALIGNED);
          assert(digits_run(NULL) == ARMQ_ARENA_TOO_SMALL);

          assert(run_rings(state, RINGS_STATE_BYTES) == ARMQ_NOT_RESET);
          assert(run_rings(state, RINGS_STATE_BYTES - 1) == ARMQ_STATE_TOO_SMALL);
          assert(run_rings(state + 4, RINGS_STATE_BYTES) == ARMQ_MISALIGNED);
          assert(run_rings(arena, RINGS_STATE_BYTES) == ARMQ_OVERLAP);

          const armq_context both = {{arena, sizeof arena, state, RINGS_STATE_BYTES, 0, 0, 0}};
          memset(state, 0xA5, sizeof state);
          assert(rings_self_test(&both) == ARMQ_OK && digits_self_test(&both) == ARMQ_OK);
          assert(rings_run(&both) == ARMQ_OK && state[RINGS_STATE_BYTES] == 0xA5);
          assert(rings_run_with_hook(&both, NULL) == ARMQ_NO_CALLBACK);
          fputs(RINGS_INPUT0_NAME, stdout);
          return 0;
        }}
        """,
    )
    assert printed.startswith(HOSTILE)
    sections = [line.split() for line in tool(tmp_path, "size", "-A", "digits.o").splitlines()]
    assert [".slow_flash", str(facts["constant_bytes"] + 1), "0"] in sections


def test_the_self_test_finds_other_weights_and_parts_are_called(tmp_path):
    emit(DIGITS, tmp_path / "spoilt.h", "--self-test", SAMPLE)
    source = (tmp_path / "spoilt.cpp").read_text()
    records, weights, rest = source.partition("constants[] =")
    (tmp_path / "spoilt.cpp").write_text(records + weights + rest.replace(r"\x1", r"\x7", 500))

    call("lower", DIGITS, "--split", "--target", "u55", "-o", tmp_path / "parts")
    emit(tmp_path / "parts/part_0.tosa", tmp_path / "npu.h")
    flags = "--target", "u55", "--part-scratch", "100", "--self-test", SAMPLE
    emit(DIGITS, tmp_path / "split.h", *flags)
    build_and_run(
        tmp_path,
        """
        ARMQ_ALIGNED static uint8_t arena[SPOILT_ARENA_BYTES], sram[NPU_ARENA_BYTES];
        static bool run_part(void* npu, const armq_part_call* call) {
          assert(call->part == 0 && call->input_count == 1 && call->output_count == 1);
          assert(call->inputs[0].bytes == NPU_INPUT0_BYTES && call->scratch.bytes == 100);
          if (npu == NULL) return false;
          memcpy(npu_input0(npu), call->inputs[0].data, call->inputs[0].bytes);
          const bool is_done = npu_run(npu) == ARMQ_OK;
          memcpy(call->outputs[0].data, npu_output0(npu), call->outputs[0].bytes);
          return is_done;
        }
        int main(void) {
          armq_context npu = {.arena = sram, .arena_bytes = sizeof sram};
          armq_context cpu = {.arena = arena, .arena_bytes = sizeof arena};
          assert(spoilt_self_test(&cpu) == ARMQ_WRONG_RESULT);
          assert(SPLIT_PART_COUNT == 1 && split_run(&cpu) == ARMQ_NO_CALLBACK);
          cpu.run_part = run_part;
          assert(split_run(&cpu) == ARMQ_RUN_FAILED);
          cpu.user = &npu;
          assert(split_self_test(&cpu) == ARMQ_OK);
          return 0;
        }
        """,
    )


def test_diff_reads_what_the_hook_dumps(tmp_path):
    emit(DIGITS, tmp_path / "digits.h", "--layer-hook")
    facts = json.loads(call("inspect", DIGITS, "--isa", "portable", "--json").stdout)
    image = facts["inputs"][0]
    codes = np.rint(np.load(SAMPLE) * np.float32(1 / image["scale"])) + image["zero_point"]
    codes = np.clip(codes, -128, 127).astype(np.int8)
    (tmp_path / "dump").mkdir()
    printed = build_and_run(
        tmp_path,
        f"""
        ARMQ_ALIGNED static uint8_t arena[DIGITS_ARENA_BYTES];
        static const int8_t pixels[] = {{{", ".join(map(str, codes.ravel()))}}};
        {DUMP}
        int main(void) {{
          const armq_context model = {{.arena = arena, .arena_bytes = sizeof arena,
                                      .user = "dump"}};
          memcpy(digits_input0(&model), pixels, sizeof pixels);
          return digits_run_with_hook(&model, dump);
        }}
        """,
    )
    rows = enumerate([image, *facts["layers"]], start=-1)
    assert printed.splitlines() == [f"{index} {row['name']}" for index, row in rows]

    def diff(status):
        words = "diff", DIGITS, SAMPLE, "--against", tmp_path / "dump", "--json"
        return json.loads(call(*words, status=status).stdout)

    report = diff(0)
    last = report["layers"][-1]
    assert last["tensor"] and last["accumulated"]["differing"] == 0
    seen = [layer for layer in report["layers"] if layer["tensor"] and "conv" in layer["operators"]]
    path = tmp_path / "dump" / seen[0]["tensor"]
    spoilt = np.load(path)
    spoilt.ravel()[5] ^= 0x10
    np.save(path, spoilt)
    assert diff(1)["first_parting"] == seen[0]["name"]


def test_a_dump_has_no_wide_operand_to_mistake_for_a_layer(tmp_path):
    def gated(net):
        x = net.input(1, 9, 8, 6)
        mean = net.op("MEAN", x, net.integers([1, 2]), kind="Reducer", keepDims=True)
        y = net.op("MUL", x, mean, out=net.span(-5, 6))
        axis = net.integers(3)
        return net.op("ARG_MAX", y, axis, out=Codes("int32"), kind="ArgMax", outputType=2)

    model = tmp_path / "gated.tflite"
    [sample] = save_net(model, "int8", gated)
    emit(model, tmp_path / "gated.h", "--layer-hook")
    (tmp_path / "dump").mkdir()
    build_and_run(
        tmp_path,
        f"""
        ARMQ_ALIGNED static uint8_t arena[GATED_ARENA_BYTES];
        static const int8_t codes[] = {{{", ".join(map(str, np.load(sample).ravel()))}}};
        {DUMP}
        int main(void) {{
          const armq_context model = {{.arena = arena, .arena_bytes = sizeof arena,
                                      .user = "dump"}};
          memcpy(gated_input0(&model), codes, sizeof codes);
          return gated_run_with_hook(&model, dump);
        }}
        """,
    )
    dumped = [np.load(path) for path in (tmp_path / "dump").iterdir()]
    assert [array.size for array in dumped if array.dtype == np.int32] == [9 * 8]
    call("diff", model, sample, "--against", tmp_path / "dump")


def test_the_input_comes_by_rows(tmp_path):
    emit(DIGITS, tmp_path / "whole.h")
    emit(DIGITS, tmp_path / "lines.h", "--input-rows", "--self-test", SAMPLE, "--layer-hook")
    build_and_run(
        tmp_path,
        """
        ARMQ_ALIGNED static uint8_t large[WHOLE_ARENA_BYTES], small[LINES_ARENA_BYTES];
        static int8_t image[LINES_INPUT0_ROWS][LINES_INPUT0_ROW_BYTES];
        static bool read_row(void* rows, size_t row, void* to, size_t bytes) {
          assert(bytes == sizeof image[0]);
          memcpy(to, image[row], bytes);
          return row < *(size_t*)rows;
        }
        static void look(void* user, const armq_layer* layer) {
          (void)user;
          assert(layer->index >= 0 || layer->data == NULL);
        }
        int main(void) {
          size_t rows = 5;
          const armq_context whole = {.arena = large, .arena_bytes = sizeof large};
          armq_context lines = {.arena = small, .arena_bytes = sizeof small, .user = &rows};
          assert(sizeof small < sizeof large && lines_self_test(&lines) == ARMQ_OK);
          assert(lines_run(&lines) == ARMQ_NO_CALLBACK);
          lines.read_row = read_row;
          assert(lines_run(&lines) == ARMQ_RUN_FAILED);
          rows = LINES_INPUT0_ROWS;
          for (int i = 0; i < 64; ++i) image[i / 8][i % 8] = (int8_t)(i * 37 % 251 - 125);
          memcpy(whole_input0(&whole), image, sizeof image);
          assert(whole_run(&whole) == ARMQ_OK && lines_run_with_hook(&lines, look) == ARMQ_OK);
          return memcmp(whole_output0(&whole), lines_output0(&lines), WHOLE_OUTPUT0_BYTES) != 0;
        }
        """,
    )


def test_a_float_self_test_allows_for_the_order_of_sums(tmp_path):
    def layers(net):
        return conv(net, net.input(1, 6, 6, 16), (8, 3, 3, 16))

    [reals] = save_net(tmp_path / "reals.tflite", "float32", layers)
    emit(tmp_path / "reals.tflite", tmp_path / "reals.h", "--self-test", reals)
    build_and_run(
        tmp_path,
        """
        ARMQ_ALIGNED static uint8_t arena[REALS_ARENA_BYTES];
        int main(void) {
          const armq_context model = {.arena = arena, .arena_bytes = sizeof arena};
          const float* results = reals_output0(&model);
          return results == NULL || reals_self_test(&model) != ARMQ_OK;
        }
        """,
    )


@pytest.mark.parametrize("name", ["digits.cpp", "armq_firmware.hpp"])
def test_a_file_that_was_not_named_is_replaced_only_if_armq_wrote_it(tmp_path, name):
    (tmp_path / "digits.h").write_text("named, and so replaced")
    emit(DIGITS, tmp_path / "digits.h")
    assert set(contents(tmp_path)) == {"digits.h", "digits.cpp", "armq_firmware.hpp"}
    emit(DIGITS, tmp_path / "digits.h", "--isa", "helium")
    assert "helium" in (tmp_path / "digits.cpp").read_text()

    (tmp_path / name).write_text("int mine;\n")
    before = contents(tmp_path)
    assert f"{name}: is in the way" in emit(DIGITS, tmp_path / "digits.h", status=2).stderr
    assert contents(tmp_path) == before


def test_the_last_file_failing_leaves_the_first_as_they_were(tmp_path):
    emit(DIGITS, tmp_path / "digits.h")
    (tmp_path / "digits.h").chmod(0o444)
    before = contents(tmp_path)
    assert "read-only" in emit(DIGITS, tmp_path / "digits.h", "--layer-hook", status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "flags", "reason"),
    [
        ("a.h", ["--section", '.x")]] evil'], "cannot name a section"),
        ('a".h', [], "no #include"),
        ("a.hpp", ["--layer-hook"], "only a C header"),
        ("a.hpp", ["--self-test", SAMPLE], "only a C header"),
        ("a.h", ["--self-test", DIGITS.with_name("labels.npy")], "but the input"),
        ("a.h", ["--self-test", SAMPLE, "--self-test", SAMPLE], "takes 1 input"),
        ("armq_firmware.hpp", [], "armq's own headers"),
    ],
)
def test_a_refusal_leaves_no_file(tmp_path, name, flags, reason):
    assert reason in emit(DIGITS, tmp_path / name, *flags, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_copy_of_the_command_has_the_headers(tmp_path):
    shutil.copy(COMMAND, tmp_path / "armq")
    tool(tmp_path, "./armq", "emit", DIGITS, "-o", "digits.hpp", "--copy-headers")
    assert "class StaticModel" in (tmp_path / "armq_firmware.hpp").read_text()


def test_cpp_headers_share_a_section_and_link_in_any_company(tmp_path):
    for name, isa in ("a", "portable"), ("b", "helium"):
        emit(DIGITS, tmp_path / f"{name}.hpp", "--section", ".weights", "--isa", isa)
    (tmp_path / "one.cpp").write_text('#include "a.hpp"\nconst char* one = a::Stored::constants;')
    (tmp_path / "both.cpp").write_text("""
        #include "a.hpp"
        #include "b.hpp"
        extern const char* one;
        const char *first = a::Stored::constants, *second = b::Stored::constants;
        int main() { return first != one || first == second; }
    """)
    tool(tmp_path, "g++", "-std=c++20", "-c", "one.cpp", "both.cpp")
    tool(tmp_path, "g++", "one.o", "both.o", "-o", "main")
    tool(tmp_path, "./main")
    groups = tool(tmp_path, "readelf", "--section-groups", "both.o").split("COMDAT")
    assert [group.count(" .weights\n") for group in groups if ".weights" in group] == [1, 1]


def test_cmake_passes_each_keyword_on(tmp_path):
    shutil.copy(SAMPLE, tmp_path)
    (tmp_path / "main.c").write_text("""
        #include "digits.h"
        ARMQ_ALIGNED static uint8_t arena[DIGITS_ARENA_BYTES];
        static void count(void* n, const armq_layer* layer) { *(int*)n += layer->index >= 0; }
        int main(void) {
          int calls = 0;
          const armq_context model = {.arena = arena, .arena_bytes = sizeof arena, .user = &calls};
          return digits_self_test(&model) || digits_run_with_hook(&model, count) ||
                 calls != DIGITS_LAYER_COUNT;
        }
    """)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(app LANGUAGES C CXX)
        include({ROOT}/cmake/armqAddModel.cmake)
        armq_add_model(digits C MODEL {DIGITS} ISA helium SECTION .weights SELF_TEST sample.npy
                       LAYER_HOOK SAVE_MEMORY)
        armq_add_model(in_cpp MODEL {DIGITS} BATCH 1 INPUT_ROWS OVERHEAD 0)
        add_executable(app main.c)
        target_link_libraries(app PRIVATE digits)
    """)
    command = os.path.realpath(COMMAND)
    tool(tmp_path, "cmake", "-S.", "-Bbuild", "-GNinja", f"-DARMQ_EXECUTABLE={command}")
    tool(tmp_path, "cmake", "--build", "build")
    tool(tmp_path, "build/app")
    assert ".weights" in tool(tmp_path, "size", "-A", "build/app")
    assert "--isa helium" in (tmp_path / "build/armq_models/digits/digits.h").read_text()
    call("emit", DIGITS, "-o", tmp_path / "in_cpp.hpp", "--input-rows", "--overhead", 0)
    built = tmp_path / "build/armq_models/in_cpp/in_cpp.hpp"
    assert built.read_text() == (tmp_path / "in_cpp.hpp").read_text()
