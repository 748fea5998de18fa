#pragma once

#include "armq/passes/kit/qdq.hpp"

/// A mark says that a float tensor is to be stored as codes. It is a quantize and its dequantize,
/// whose scale is zero until calibration chooses one.
namespace armq::kit {

/// Marks of one `name` are one tensor, and get the same codes. One of int16 has 16 bits in any
/// precision.
constexpr ValueId mark(Builder b, ValueId real, NameId name, DType least = DType::int8) {
  return b.layer(name).quantized(real, least, Quantization::of(least, 0));
}

/// Gives all that read `real` a mark of it, which goes before the node `first_user`.
constexpr void mark_for_all(Graph& graph, ValueId real, NodeId first_user, NameId name,
                            DType least = DType::int8) {
  const ValueId marked = mark(Builder(graph, first_user), real, name, least);
  if (marked == ValueId::none) return;
  graph.replace_uses(real, marked);
  graph.set_input(graph.producer(codes_behind(graph, marked)), 0, real);
}

/// A name that reads as `name` does, for a mark that shares its codes with no other.
constexpr NameId own_name(Graph& graph, NameId name) { return graph.add_name(graph.name(name)); }

}  // namespace armq::kit
