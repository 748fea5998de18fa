// A second unit with the same headers as extras.cpp: a definition that is not inline fails to link.
#include "other.hpp"

armq::Graph rectifier() {
  armq::Graph graph;
  armq::Builder b(graph);
  const armq::ValueId codes = b.input("codes", armq::DType::int8, {2});
  b.set_outputs({b.op(armq::Op::clamp, {codes}, armq::attr::Clamp{0, 127})});
  return graph;
}
