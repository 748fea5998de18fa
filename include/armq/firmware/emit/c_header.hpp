#pragma once

// The C99 header of a model.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "armq/firmware/c_status.hpp"
#include "armq/firmware/emit/stored_text.hpp"

namespace armq::detail::firmware {

/// Headers of several releases may meet in one program, where the first one's text stands for all.
/// So these types never change. The statuses are in the order of `CStatus`.
inline constexpr std::string_view c_types = R"(#ifndef ARMQ_C_TYPES
#define ARMQ_C_TYPES 1

// An arena and a state start at a multiple of this. Put ARMQ_ALIGNED before a static one.
#define ARMQ_ALIGNMENT 16
#if defined(__cplusplus)
#define ARMQ_ALIGNED alignas(ARMQ_ALIGNMENT)
#elif defined(__GNUC__)
#define ARMQ_ALIGNED __attribute__((aligned(ARMQ_ALIGNMENT)))
#else
#define ARMQ_ALIGNED _Alignas(ARMQ_ALIGNMENT)
#endif

typedef int armq_status;
enum {
  ARMQ_OK,
  ARMQ_ARENA_TOO_SMALL,  // Or there is none.
  ARMQ_STATE_TOO_SMALL,  // Or there is none.
  ARMQ_MISALIGNED,       // The arena or the state.
  ARMQ_OVERLAP,          // Of the arena and the state.
  ARMQ_NOT_RESET,        // The state is new, is another model's, or is left from a failed run.
  ARMQ_NO_CALLBACK,      // The model needs a function that is null.
  ARMQ_RUN_FAILED,       // A callback gave false, a loop did not end, or an index or integer was bad.
  ARMQ_WRONG_RESULT      // Of the self-test.
};

typedef struct armq_tensor {
  void* data;
  size_t bytes;
} armq_tensor;

// The work of an NPU: the file part_N.tosa of `armq lower --split`, with its tensors in its order.
typedef struct armq_part_call {
  int part;
  const armq_tensor* inputs;
  size_t input_count;
  const armq_tensor* outputs;
  size_t output_count;
  armq_tensor scratch;
} armq_part_call;

// An input, or a step that has just run. Its header and then its data are the bytes of a .npy file.
typedef struct armq_layer {
  int index;  // The step's row in `armq inspect`, from 0; or -1 for an input.
  const char* name;
  const char* file;  // A name for that file. It and all below are zero if there is no whole result.
  const void* header;
  size_t header_bytes;
  const void* data;
  size_t bytes;
} armq_layer;

typedef void (*armq_hook)(void* user, const armq_layer* layer);

// Set what the model needs, and leave the rest zero.
typedef struct armq_context {
  void* arena;  // Holds the inputs and the outputs. Between runs it is free for other models.
  size_t arena_bytes;
  void* state;  // Holds the variables from run to run.
  size_t state_bytes;
  bool (*run_part)(void* user, const armq_part_call* call);
  bool (*read_row)(void* user, size_t row, void* to, size_t bytes);
  void* user;
} armq_context;

#endif

)";
static_assert(compact::alignment == 16 && static_cast<int>(CStatus::wrong_result) == 8);

inline std::string c_type_of(DType dtype) {
  if (dtype == DType::float32) return "float";
  if (dtype == DType::boolean) return "bool";
  return words(is_unsigned(dtype) ? "uint" : "int", 8 * size_of(dtype), "_t");
}

inline std::string in_capitals(std::string name) {
  for (char& c : name)
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  return name;
}

/// An input or an output, and the function that finds it.
struct CEnd {
  const Emission::Placed* tensor;
  std::string title, function;
  std::string_view qualifier;
  Index rows = 0;  ///< With any, it comes through `read_row`, and there is no such function.

  std::string element() const { return words(qualifier, function, "_t"); }
  std::string prototype() const {
    return words(element(), "* ", function, "(const armq_context* context)");
  }
};

inline std::vector<CEnd> c_ends_of(const Emission& model) {
  std::vector<CEnd> ends;
  const auto add = [&](std::string_view side, const auto& tensors, std::string_view qualifier) {
    for (std::size_t i = 0; i < tensors.size(); ++i)
      ends.push_back({&tensors[i], described_end(side, i, tensors[i]),
                      words(model.options->name, '_', side, i), qualifier});
  };
  add("input", model.inputs, "");
  if (model.input_rows != 0) ends[0].rows = model.input_rows;
  add("output", model.outputs, "const ");
  return ends;
}

struct CFunction {
  std::string_view comment;
  std::string prototype;
  std::string_view call;  ///< Of `CModel`.
};

inline std::vector<CFunction> c_functions_of(const Emission& model) {
  const auto prototype = [&](std::string_view verb, std::string_view more = "") {
    return words("armq_status ", model.options->name, '_', verb, "(const armq_context* context",
                 more, ')');
  };
  std::vector<CFunction> functions{
      {"Checks the memory, and gives the variables their initial values. Call it first.",
       prototype("reset"), "reset(context)"},
      {"Write every input before each run, and read the outputs before that.", prototype("run"),
       "run(context)"}};
  if (model.options->layer_hook)
    functions.push_back({"The same, with a call of `hook` for each input and after each step.",
                         prototype("run_with_hook", ", armq_hook hook"),
                         "run_with_hook(context, hook, layers)"});
  if (model.options->self_test)
    functions.push_back({"Runs stored inputs, holds the outputs against the host's, and resets.",
                         prototype("self_test"), "self_test<Test>(context)"});
  return functions;
}

/// Defines macros whose names start alike.
class Macros {
 public:
  Macros(std::string_view prefix, const TextSink& write)
      : prefix_(in_capitals(std::string(prefix))), write_(write) {}

  void text(std::string_view name, std::string_view value) const {
    write_(words("#define ", prefix_, '_', name, ' ', value, '\n'));
  }

  void number(std::string_view name, std::int64_t value) const {
    text(name, value == INT64_MIN ? "INT64_MIN"
               : value < 0        ? words('(', value, ')')
                                  : words(value));
  }

 private:
  std::string prefix_;
  const TextSink& write_;
};

inline void declare_end(const CEnd& end, const TextSink& write) {
  const auto& [dtype, shape, codes] = end.tensor->type;
  const Macros define(end.function, write);
  write(words("// ", end.title, '\n'));
  define.text("NAME", string_literal(abridged(end.tensor->name, 200).view()));
  define.number("RANK", shape.size());
  std::string extents = shape.empty() ? "1" : "";
  for (Index axis = 0; axis < shape.size(); ++axis) {
    define.number(words("DIM", axis), shape[axis]);
    extents += words(axis == 0 ? "" : ", ", shape[axis]);
  }
  define.text("SHAPE", words('{', extents, '}'));
  define.number("ELEMENTS", element_count(shape));
  define.number("BYTES", end.tensor->bytes());
  if (end.rows != 0) {
    define.number("ROWS", end.rows);
    define.number("ROW_BYTES", end.tensor->bytes() / end.rows);
  }
  if (end.tensor->has_one_scale()) {
    define.text("SCALE", float_literal(math::to_float(codes.scale)));
    define.number("ZERO_POINT", codes.zero_point);
    define.number("MIN", codes.min);
    define.number("MAX", codes.max);
  }
  write(words("typedef ", c_type_of(dtype), ' ', end.function, "_t;\n",
              end.rows == 0 ? end.prototype() + ";"
                            : "// A run asks the context's read_row for each row, in order.",
              "\n\n"));
}

inline void write_c_header(const Emission& model, const TextSink& write) {
  const std::string& name = model.options->name;
  const std::string guard = words("ARMQ_MODEL_", name, "_H");
  write(words(model.opening(), "#ifndef ", guard, "\n#define ", guard, R"(

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__cplusplus)
extern "C" {
#endif

)"));
  write(c_types);

  const Macros define(name, write);
  define.number("ARENA_BYTES", std::max<Index>(model.arena_bytes, 1));
  define.number("STATE_BYTES",
                model.state_bytes == 0 ? 0 : model.state_bytes + Index{sizeof(Stamp)});
  define.number("CONSTANT_BYTES", model.frozen.constants.bytes());
  define.number("INPUT_COUNT", std::ssize(model.inputs));
  define.number("OUTPUT_COUNT", std::ssize(model.outputs));
  define.number("LAYER_COUNT", std::ssize(model.steps));
  define.number("PART_COUNT", model.parts);

  write("\n// A code stands for (code - ZERO_POINT) * SCALE. Each function gives the place of its "
        "tensor in\n// the arena, or null if that is too small or misaligned.\n\n");
  for (const CEnd& end : c_ends_of(model)) declare_end(end, write);
  for (const CFunction& function : c_functions_of(model))
    write(words("// ", function.comment, '\n', function.prototype, ";\n\n"));
  write("#if defined(__cplusplus)\n}\n#endif\n\n#endif\n");
}

}  // namespace armq::detail::firmware
