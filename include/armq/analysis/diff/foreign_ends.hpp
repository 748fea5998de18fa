#pragma once

// Two models of one network may keep the same ends in other types and layouts.

#include <optional>
#include <vector>

#include "armq/analysis/diff/layers.hpp"
#include "armq/graph/ends.hpp"

namespace armq::detail::analysis {

/// A value with all that operators which only move data make of it, or make it of. None unless
/// every other operator that touches them takes them as unsigned.
inline Values unsigned_values_around(const Graph& graph, ValueId start,
                                     IdMap<ValueId, char>& seen) {
  const DType dtype = graph.dtype(start);
  Values found;
  bool is_unsigned = true;
  const auto reach = [&](ValueId value) {
    if (graph.dtype(value) != dtype) return;
    if (graph.is_constant(value))
      is_unsigned = false;
    else if (!std::exchange(seen[value], char{1}))
      found.push_back(value);
  };
  const auto cross = [&](NodeId node) {
    if (!rules::moves_data(graph.op(node)) || graph.op(node) == Op::pad) return false;
    for (const ValueId input : graph.inputs(node)) reach(input);
    reach(graph.output(node));
    return true;
  };
  reach(start);
  for (std::size_t i = 0; i < found.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    const NodeId maker = graph.producer(found[i]);
    if (maker == NodeId::none)
      is_unsigned &= std::ranges::count(graph.inputs(), found[i]) != 0;
    else
      is_unsigned &= writes_unsigned(graph, maker) || cross(maker);
    for (const NodeId user : graph.users(found[i]))
      is_unsigned &= user == graph.yield() || reads_unsigned(graph, user) || cross(user);
  }
  return is_unsigned ? found : Values();
}

/// A TOSA file keeps the bits of uint8 and uint16 in the signed types, where they would be taken
/// for codes with another zero point. This gives them their true types.
inline Graph with_unsigned_types(Graph graph) {
  IdMap<ValueId, char> seen;
  const auto retype = [&](ValueId start) {
    const DType stored = graph.dtype(start);
    if (stored != DType::int8 && stored != DType::int16) return;
    for (const ValueId value : unsigned_values_around(graph, start, seen)) {
      Type type = graph.type(value);
      type.dtype = stored == DType::int8 ? DType::uint8 : DType::uint16;
      graph.set_type(value, type);
      if (!graph.is_made_by(value, Op::rescale)) continue;
      auto rescale = graph.get<attr::Rescale>(graph.producer(value));
      rescale.to = type.dtype;
      graph.set(graph.producer(value), rescale);
    }
  };
  for (const NodeId node : graph.nodes(BlockId::main)) {
    if (reads_unsigned(graph, node)) retype(graph.input(node));
    if (writes_unsigned(graph, node)) retype(graph.output(node));
  }
  return graph;
}

/// One of our inputs in the type and the layout that another model of the network takes.
inline Result<Tensor> input_for(const Type& theirs, const Tensor& given, const Graph& graph,
                                ValueId input) {
  const DType from = given.dtype(), to = theirs.dtype;
  const auto unlike = [&] {
    return Error(Errc::invalid, "takes ", to, theirs.shape, " where the input '", graph.name(input),
                 "' is ", from, given.shape(), "; is it the same network?");
  };
  const std::vector<Shape> orders = orders_that_give(theirs.shape, given.shape());
  if (given.size() != element_count(theirs.shape)) return unlike();
  Tensor moved = orders.empty() ? given : transposed(given, orders[0]);
  moved.reshape(theirs.shape);
  if (from == to && (from == DType::float32 || !theirs.quantization)) return moved;

  attr::Codes ours{from, codes_held_by(graph, input)};
  if (from == DType::float32) ours = codes_of_input(graph, input).value_or(ours);
  // A TOSA file does not say what its codes stand for.
  if (to == DType::float32 && !ours.quantization) ours.quantization = theirs.quantization;
  const bool twins = rules::signed_twin(ours.dtype) == rules::signed_twin(to);
  const bool by_reals = (from == DType::float32 || ours.quantization) &&
                        (to == DType::float32 || theirs.quantization);
  if (!by_reals && !twins && (size_of(from) < 4 || size_of(to) < 4 || from == DType::float32))
    return unlike();
  const std::int64_t shift = twins ? min_of(to) - min_of(ours.dtype) : 0;
  const QuantizeRule rule = graph.recipe().quantize;
  Tensor converted(to, theirs.shape);
  for (Index at = 0, size = moved.size(); at < size; ++at) {
    const float real = from == DType::float32 ? static_cast<float>(moved.real(at))
                                              : dequantize(moved.integer(at), ours.quantization);
    if (!by_reals)
      converted.set(at, shift + (from == DType::float32 ? quantize(real, ours.quantization, rule)
                                                        : moved.integer(at)));
    else if (to == DType::float32)
      converted.set(at, real);
    else
      converted.set(at, quantize(real, theirs.quantization, rule));
  }
  return converted;
}

/// All the inputs of `graph`, as `other` takes them.
inline Result<std::vector<Tensor>> inputs_for(const Graph& other, const std::vector<Tensor>& inputs,
                                              const Graph& graph) {
  const Values wanted = other.inputs(), given = graph.inputs();
  if (wanted.size() != given.size())
    return Error(Errc::invalid, "its inputs number ", wanted.size(), ", not ", given.size(),
                 "; is it the same network?");
  std::vector<Tensor> converted;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    Type type{other.dtype(wanted[i]), other.shape(wanted[i]), codes_held_by(other, wanted[i])};
    if (const auto codes = codes_of_input(other, wanted[i]))
      type.quantization = codes->quantization;
    ARMQ_LET(input, input_for(type, inputs[i], graph, given[i]));
    converted.push_back(std::move(input));
  }
  return converted;
}

}  // namespace armq::detail::analysis
