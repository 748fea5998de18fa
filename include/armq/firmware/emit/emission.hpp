#pragma once

// All that the emitted files say of a model. It outlives the graph.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/lean/algorithm.hpp"
#include "armq/firmware/emit/names.hpp"
#include "armq/firmware/emit/options.hpp"
#include "armq/firmware/emit/text.hpp"
#include "armq/firmware/freeze.hpp"
#include "armq/firmware/plan.hpp"
#include "armq/planner/alias.hpp"

namespace armq::detail::firmware {

/// How every emitted file starts, by which a later `emit` knows that it may replace it.
inline constexpr std::string_view signature = "// clang-format off\n// Written by `armq emit";
inline constexpr std::string_view joined_headers_name = "armq_firmware.hpp";

struct Emission {
  /// Where it lies in the arena, or from `arena_bytes` on in the state.
  struct Placed {
    std::string name;
    Type type;
    Index offset = 0;

    Index bytes() const { return element_count(type.shape) * size_of(type.dtype); }
    bool has_one_scale() const { return type.quantization && !type.quantization.by_channel(); }
  };

  struct Step {
    std::string layer;
    std::string title;
    std::optional<Placed> result{};
  };

  const EmitOptions* options;
  Frozen frozen;
  Index arena_bytes, state_bytes;
  std::size_t resets;
  Index parts;
  bool reproducible, channels_moved;
  std::size_t most_part_tensors = 0;
  Index input_rows = 0;  ///< With any, the first input is not in the arena.
  std::vector<Placed> inputs{}, outputs{};
  std::vector<Step> steps{};

  /// The first lines of a file.
  std::string opening() const {
    return words(signature, " --isa ", options->isa, "`. The arena takes ", arena_bytes, " bytes, ",
                 state_bytes == 0 ? "" : words("a stream's state ", state_bytes, ", "),
                 "and the constants ", frozen.constants.bytes(), ".\n\n");
  }

  std::string include_of(std::string_view header) const {
    return options->joined_headers.empty() ? words("#include <armq/firmware/", header, ">\n")
                                           : words("#include \"", joined_headers_name, "\"\n");
  }
};

inline std::string described_call(const Program& program, const planner::Callout& job) {
  std::string text = words("part ", job.part, ':');
  for (std::size_t i = 0; i < job.input_count + job.output_count; ++i) {
    const Type& type = program.operands[job.first_operand + i].type;
    text += words(i == job.input_count ? " -> " : " ", type.dtype, type.shape);
  }
  return text;
}

/// Whether it is a sum or a widened operand, which its own layer goes on with. In a dump, `diff`
/// could take such a tensor for the codes of a layer.
inline bool is_wide_intermediate(const Graph& graph, ValueId value) {
  const NodeId maker = graph.producer(value);
  const DType dtype = graph.dtype(value);
  if ((dtype != DType::int32 && dtype != DType::int48) || graph.name(maker).empty()) return false;
  return holds_for_any(graph.users(value), [&](NodeId user) {
    return graph.name_id(user) == graph.name_id(maker) &&
           (!planner::keeps_order(graph, user) || is_wide_intermediate(graph, graph.output(user)));
  });
}

inline void add_steps(Emission& model, const Program& program, const Graph& graph) {
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const planner::StepNote& note = program.notes[i];
    const std::string_view layer = graph.name(note.layer);
    Emission::Step step{std::string(layer), words(note.kernel, ' ', commented(layer))};
    if (program.steps[i].kind == planner::job_kind<planner::Callout>) {
      const auto& call = program.job<planner::Callout>(program.steps[i]);
      step.title = described_call(program, call);
      model.most_part_tensors =
          std::max(model.most_part_tensors, call.input_count + call.output_count);
    }
    if (i == 0 && program.steps[i].kind == planner::job_kind<planner::Bands>)
      model.input_rows = program.job<planner::Bands>(program.steps[i]).input_rows;
    if (note.result != ValueId::none && note.is_stored && !is_wide_intermediate(graph, note.result))
      step.result = Emission::Placed{step.layer, graph.type(note.result), note.offset};
    model.steps.push_back(std::move(step));
  }
}

inline Status check_fits(Index bytes) {
  if (bytes <= INT32_MAX) return {};
  return Error(Errc::limit, "it needs ", bytes, " bytes in one piece; firmware takes ", INT32_MAX);
}

/// Plans a lowered graph and packs its constants. The options have to outlive the result.
inline Result<Emission> prepare(Graph graph, const EmitOptions& options) {
  ARMQ_TRY(check_model_name(options.name));
  ARMQ_TRY(check_section_name(options.section));
  ARMQ_LET(program, plan(graph, options.isa, options.plan));
  ARMQ_TRY(check_fits(program.arena_bytes));
  ARMQ_TRY(program.demand.check(graph, options.plan));
  Emission model{&options,
                 freeze(program, graph, options.isa, options.plan),
                 program.arena_bytes - program.state_bytes,
                 program.state_bytes,
                 program.reset.size(),
                 graph.count(Op::part),
                 program.reproducible,
                 program.channels_moved};
  ARMQ_TRY(check_fits(model.frozen.constants.bytes()));

  const Values inputs = graph.inputs(), outputs = graph.outputs();
  for (std::size_t i = 0; i < inputs.size(); ++i)
    model.inputs.push_back(
        {words(graph.name(inputs[i])), graph.type(inputs[i]), program.inputs[i]});
  for (std::size_t i = 0; i < outputs.size(); ++i)
    model.outputs.push_back({words(graph.output_name(static_cast<Index>(i))),
                             graph.type(outputs[i]), program.outputs[i]});
  add_steps(model, program, graph);
  return model;
}

}  // namespace armq::detail::firmware
