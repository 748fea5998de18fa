#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "armq/formats/tosa/file_writer.hpp"
#include "armq/formats/tosa/write_attributes.hpp"
#include "armq/graph/validate.hpp"

namespace armq {
namespace detail::tosa {

/// What the writers of all blocks share.
struct Destination {
  const Graph& graph;
  FileWriter file{};
  Parts regions{};
  std::map<Index, Part> variable_names{};
};

class BlockWriter {
 public:
  BlockWriter(Destination& destination, BlockId id)
      : destination_(destination),
        graph_(destination.graph),
        file_(destination.file),
        id_(id),
        block_(file_) {}

  Status write(Part name) {
    const std::size_t place = destination_.regions.size();
    destination_.regions.emplace_back();
    const Parts inputs = declare_inputs();
    const Parts outputs = declare_outputs();
    if (id_ == BlockId::main)
      for (Index i = 0; i < std::ssize(graph_.variables()); ++i) variable(i);
    for (const NodeId node : graph_.nodes(id_)) ARMQ_TRY(add(node));
    for (std::size_t i = 0; const ValueId value : graph_.outputs(id_)) {
      const Part made = name_of_value(value), wanted = outputs[i++];
      if (made.o != wanted.o) block_.add(code_of(Op::identity), {}, {made}, {wanted});
    }
    destination_.regions[place] = block_.finish(name, inputs, outputs);
    return {};
  }

 private:
  static std::string_view name_or(std::string_view name, std::string_view otherwise) {
    return name.empty() ? otherwise : name;
  }

  Part declare(ValueId value, std::string_view name) {
    return block_.declare(file_.unique_name(name), graph_.type(value));
  }

  Parts declare_inputs() {
    Parts names;
    for (const ValueId value : graph_.inputs(id_))
      names.push_back(names_[value] = declare(value, name_or(graph_.name(value), "input")));
    return names;
  }

  /// Outputs are named before all else, so that they keep their names. A node writes straight to
  /// the first output that it supplies; inputs, constants and repeats are copied at the end.
  Parts declare_outputs() {
    Parts names;
    for (const ValueId value : graph_.outputs(id_)) {
      const std::string_view name =
          id_ == BlockId::main ? graph_.output_name(std::ssize(names)) : graph_.name(value);
      names.push_back(declare(value, name_or(name, "output")));
      if (!graph_.is_constant(value)) names_.try_emplace(value, names.back());
    }
    return names;
  }

  Part name_of_value(ValueId value) {
    const auto [entry, is_new] = names_.try_emplace(value);
    if (!is_new) return entry->second;
    const std::string_view layer = graph_.name(value);
    if (!graph_.is_constant(value))
      return entry->second =
                 declare(value, name_or(layer, name_of(graph_.op(graph_.producer(value)))));
    const Text name = concat(layer, layer.empty() ? "" : "/", "const");
    return entry->second = block_.constant(graph_.constant(value), name.view());
  }

  /// Each block that uses a variable declares it. Arm's reference model needs its initial zeros.
  Part variable(Index index) {
    const auto [local, is_new] = variables_.try_emplace(index);
    if (!is_new) return local->second;
    const Graph::Variable& state = graph_.variables()[static_cast<std::size_t>(index)];
    Part& name = destination_.variable_names[index];
    if (name.IsNull()) name = file_.unique_name(name_or(graph_.name(state.name), "variable"));
    std::vector<std::byte> data;
    if (state.initial != ValueId::none)
      data = pack(graph_.constant(state.initial));
    else if (const auto size = packed_size(state.type.dtype, state.type.shape); file_.reserve(size))
      data.resize(size);
    return local->second = block_.declare(name, state.type, file_.data(data), true);
  }

  Status add(NodeId node) {
    const Op op = graph_.op(node);
    Parts inputs, outputs;
    for (const ValueId value : graph_.inputs(node)) inputs.push_back(name_of_value(value));
    for (const ValueId value : graph_.outputs(node)) outputs.push_back(name_of_value(value));
    if (op == Op::variable_read || op == Op::variable_write) {
      // As Arm's tools spell it: an IDENTITY with the attributes of the read or the write.
      (op == Op::variable_read ? inputs : outputs)
          .push_back(variable(graph_.get<attr::Variable>(node).index));
      block_.add(code_of(Op::identity), {}, inputs, outputs, code_of(op));
    } else if (graph_.has_blocks(node)) {
      ARMQ_LET(fields, write_blocks(node));
      block_.add(code_of(op), fields, inputs, outputs);
    } else {
      const Fields fields = AttributeWriter(graph_, node, block_, inputs).write();
      block_.add(code_of(op), fields, inputs, outputs);
    }
    return file_.reserve(0);
  }

  Result<Fields> write_blocks(NodeId node) {
    const bool is_loop = graph_.op(node) == Op::while_loop;
    const auto blocks = graph_.get<attr::Blocks>(node);
    const Part first = file_.unique_name(is_loop ? "condition" : "then");
    const Part second = file_.unique_name(is_loop ? "body" : "else");
    ARMQ_TRY(BlockWriter(destination_, blocks.first).write(first));
    ARMQ_TRY(BlockWriter(destination_, blocks.second).write(second));
    return Fields{{BlocksSlot::first, first}, {BlocksSlot::second, second}};
  }

  Destination& destination_;
  const Graph& graph_;
  FileWriter& file_;
  BlockId id_;
  BlockContents block_;
  std::map<ValueId, Part> names_;
  std::map<Index, Part> variables_;
};

}  // namespace detail::tosa

/// A graph of TOSA's operators as a TOSA 1.0 file; any other graph gets an error. Equal graphs give
/// equal bytes. Tensors are named after their layers, and uint8 and uint16 become the signed types.
inline Result<std::vector<std::byte>> write_tosa(const Graph& graph) {
  ARMQ_TRY(detail::validate_tosa(graph));
  detail::tosa::Destination destination{graph};
  const detail::tosa::Part name = destination.file.string("main");
  ARMQ_TRY(detail::tosa::BlockWriter(destination, BlockId::main).write(name));
  return destination.file.finish(destination.regions);
}

}  // namespace armq
