#pragma once

// The C++ source behind a C header.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "armq/firmware/emit/c_header.hpp"
#include "armq/formats/arrays.hpp"

namespace armq::detail::firmware {

inline std::string stored_layer(std::string_view name, std::string_view file,
                                const Emission::Placed* tensor) {
  const std::string start = words("    {", string_literal(abridged(name, 100).view()));
  if (tensor == nullptr || tensor->bytes() == 0) return start + "},\n";
  const Text header = npy::header_for(tensor->type.dtype, tensor->type.shape);
  return words(start, ", ", string_literal(file), ",\n     ", string_literal(header.view()),
               ",\n     ", header.view().size(), ", ", tensor->offset, ", ", tensor->bytes(),
               "},\n");
}

/// The files are named as those of `armq run --layers`.
inline void write_layers(const Emission& model, const TextSink& write) {
  write("constexpr armq::StoredLayer layers[] = {\n");
  for (std::size_t i = 0; i < model.inputs.size(); ++i)
    write(stored_layer(model.inputs[i].name, words("input_", i, ".npy"),
                       i == 0 && model.input_rows != 0 ? nullptr : &model.inputs[i]));
  for (std::size_t i = 0; i < model.steps.size(); ++i) {
    const auto& [layer, title, result] = model.steps[i];
    write(stored_layer(layer, results::layer_file_name(i, model.steps.size(), layer),
                       result ? &*result : nullptr));
  }
  write("    {nullptr}};\n\n");
}

/// With the first input of each sample as the firmware takes it.
inline std::vector<std::byte> stored_samples(const Emission& model, const SelfTest& test) {
  std::vector<std::byte> bytes = test.bytes;
  if (!model.channels_moved) return bytes;
  const auto& [dtype, shape, codes] = model.inputs[0].type;
  const Shape given{shape[0], shape.back(), element_count(shape, 1, shape.size() - 1)};
  const CopyJob job = CopyJob::transpose(dtype, given, rows::channels_to_last(3));
  for (Index sample = 0; sample < test.samples; ++sample) {
    const Index start = std::ssize(bytes) / test.samples * sample;
    const std::byte* const from = test.bytes.data() + start;
    reference::copy(job, &from, bytes.data() + start, 0, job.items());
  }
  return bytes;
}

inline void write_test(const Emission& model, const SelfTest& test, const TextSink& write) {
  // Without codes, the sums of floats are in each kernel's own order. This is the bound of `diff`.
  const float share = model.reproducible ? 0 : 1e-3F;
  write(words("struct Test {\n  static constexpr int samples = ", test.samples,
              ";\n  static constexpr float tolerances[] = {"));
  for (const float largest : test.largest) write(words(float_literal(share * largest), ", "));
  write("0};\n  alignas(4) static constexpr char bytes[] =");
  ByteLines lines(write);
  lines.add(0, stored_samples(model, test));
  lines.finish();
  write(";\n};\n\n");
}

/// Never zero, and seldom the same for two models whose variables lie differently.
inline Stamp stamp_of(const Emission& model) {
  const std::span<const std::byte> records = std::as_bytes(std::span(model.frozen.program));
  return hash_of(records.data(), records.size()) | 1U;
}

inline void write_c_source(const Emission& model, std::string_view header, const TextSink& write) {
  const EmitOptions& options = *model.options;
  write(words(model.opening(), "// Compile this as C++20, with optimization.\n\n",
              model.include_of("c_model.hpp"), "#include <cstdint>\n\n#include \"", header,
              "\"\n\n", long_strings_begin, "namespace {\n\n"));
  write_stored(model, section_attribute(options.section), write);
  if (options.layer_hook) write_layers(model, write);
  if (options.self_test) write_test(model, *options.self_test, write);
  write(words(R"(struct Interface : Stored {
  using Context = armq_context;
  using Tensor = armq_tensor;
  using Call = armq_part_call;
  using Layer = armq_layer;
  static constexpr std::uint32_t stamp = )",
              stamp_of(model),
              "U;\n  static constexpr std::size_t most_part_tensors = ", model.most_part_tensors,
              ";\n};\n\nusing Model = armq::CModel<Interface>;\n\n}  // namespace\n\n"));

  for (const CEnd& end : c_ends_of(model))
    if (end.rows == 0)
      write(words(end.prototype(), " {\n  return Model::tensor<", end.element(), ">(context, ",
                  end.tensor->offset, ");\n}\n\n"));
  for (const CFunction& function : c_functions_of(model))
    write(words(function.prototype, " {\n  return Model::", function.call, ";\n}\n\n"));
  write(long_strings_end);
}

}  // namespace armq::detail::firmware
