#pragma once

#include <cstddef>
#include <cstring>
#include <set>
#include <span>
#include <utility>

#include "armq/formats/common/missing.hpp"
#include "armq/formats/tflite/operators.hpp"
#include "armq/formats/tflite/signatures.hpp"

namespace armq {
namespace detail::tflite {

/// Of the subgraph `main`, and of those that it leads to.
inline Status check_support(const Model& model, Index main) {
  reading::MissingOperators missing;
  std::set<Index> seen{main};
  for (Integers pending{main}; !pending.empty();) {
    ARMQ_LET(subgraph, model.subgraph(pending.back()));
    pending.pop_back();
    for (const FlatTable& op : subgraph->operators) {
      ARMQ_LET(kind, model.kind(op));
      if (kind == "custom ethos-u")
        return Error(Errc::unsupported, "Vela has compiled this model into commands for an ",
                     "Ethos-U; give armq the .tflite file that Vela was given");
      if (!find_operator(kind)) missing.add(kind);
      if (kind != "IF" && kind != "WHILE" && kind != "CALL_ONCE") continue;
      static_assert(options::If::else_subgraph == int{options::While::body_subgraph});
      for (const int field : {options::If::then_subgraph, options::If::else_subgraph}) {
        const Index inner = op.table(slot::op::options).scalar<std::int32_t>(field);
        if (seen.insert(inner).second) pending.push_back(inner);
        if (kind == "CALL_ONCE") break;  // It has only the first.
      }
    }
  }
  return missing.status();
}

inline Status translate(const Model& model, reading::Translation& translation,
                        reading::Loops& loops, const reading::Request& request) {
  ARMQ_LET(signature, choose_signature(model, request));
  const Index entry = signature.scalar<std::uint32_t>(slot::signature::subgraph);
  ARMQ_TRY(check_support(model, entry));
  const Subgraph& main = **model.subgraph(entry);
  ARMQ_LET(shapes, input_shapes(main, signature, request));
  Context context{translation, model, find_operator, loops};
  Builder b(translation.graph);
  Values inputs;
  for (const Index tensor : main.inputs) {
    ARMQ_LET(input, main.declaration(tensor));
    const Shape& shape = shapes[inputs.size()];
    context.has_other_sizes |= shape != input.shape;
    inputs.push_back(translation.input(b, input.name, input.stored, shape));
  }
  const Values results = Scope(context, b, main).run(inputs);
  for (std::size_t i = 0; i < results.size() && translation.ok(); ++i) {
    ARMQ_LET(output, main.declaration(main.outputs[i]));
    translation.output(b, output.name, output.stored, results[i]);
  }
  return {};
}

inline Result<Graph> read(std::span<const std::byte> file, const reading::Request& request) {
  if (std::ssize(file) > limits::large_file_bytes)
    return Error(Errc::limit, "the file has more than ", limits::large_file_bytes, " bytes");
  if (file.size() < 8 || std::memcmp(file.data() + 4, "TFL3", 4) != 0)
    return Error(Errc::invalid, "this is not a .tflite file: it lacks the mark TFL3");
  FlatFile flat(file);
  const Model model(file, flat.root());
  const reading::Findings earlier = request.findings;
  for (reading::Loops loops;; request.findings = earlier) {
    reading::Translation translation(Recipe::litert(), file.size());
    const Status status = translate(model, translation, loops, request);
    ARMQ_TRY(flat.status());
    ARMQ_TRY(status);
    if (!loops.try_again()) return std::move(translation).finish();
  }
}

}  // namespace detail::tflite

/// The source graph of a .tflite model's first subgraph, or of the signature that is asked for.
inline Result<Graph> read_tflite(std::span<const std::byte> file, const LoadOptions& options) {
  detail::reading::Findings findings;
  return detail::tflite::read(file, {options, findings});
}

inline Result<Graph> read_tflite(std::span<const std::byte> file, Index batch = 1) {
  return read_tflite(file, LoadOptions{batch});
}

}  // namespace armq
