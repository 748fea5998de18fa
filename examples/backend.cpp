// A backend for an imagined accelerator, in one file: a target that says what the device takes, and
// a pass that rewrites what it lacks. Neither needs an edit to armq.

#include <armq/armq.hpp>
#include <cstdint>
#include <cstdio>

namespace acme {

using armq::DType;
using armq::Graph;
using armq::NodeId;
using armq::Op;
using armq::ValueId;

// The target: TOSA's integer profile, without ABS, and with short rows.

constexpr std::int64_t row_length(const Graph& graph, NodeId node) {
  return graph.shape(graph.output(node)).back();
}

constexpr armq::Exclusion exclusions[] = {{.ops = {Op::abs}, .remedy = "apply ExpandAbs"}};

constexpr armq::Limit limits[] = {{.ops = {Op::add, Op::sub},
                                   .measure = {"a row length", row_length},
                                   .most = 256,
                                   .remedy = "split the rows"}};

constexpr armq::Target target{"acme", "Acme One", armq::TosaFeature::integer, exclusions, limits};

// The pass. It names the facts that it needs and gives, so a wrong order does not compile.

struct AbsExpanded {};

/// abs(x) -> maximum(x, -x), which is exact once the layer runs in int32.
struct ExpandAbs {
  static constexpr std::string_view name = "ExpandAbs";
  using needs = armq::Facts<armq::fact::Int32RescalesInserted>;
  using gives = armq::Facts<AbsExpanded>;

  constexpr armq::Status operator()(Graph& graph) const {
    return armq::rewrite(graph, Op::abs, [&](armq::Builder& b, NodeId node) {
      const ValueId x = graph.input(node);
      return b.op(Op::maximum, {x, b.op(Op::negate, {x})});
    });
  }
};

// The device has only element-wise operators, so it takes only these of armq's passes. A backend
// for whole networks would write `armq::lower | ExpandAbs{} | armq::to_tosa`.
constexpr auto to_int32 = armq::fold_qdq | armq::InsertInt32Rescales{};
constexpr auto lower = to_int32 | ExpandAbs{};

/// |a - b| in Q/DQ form, with codes at its ends.
constexpr Graph distance(armq::Index length) {
  Graph graph;
  armq::Builder b(graph);
  const auto codes = armq::Quantization::of(DType::int8, 0.05);
  const ValueId left = b.dequantize(b.input("a", DType::int8, {1, length}), codes);
  const ValueId right = b.dequantize(b.input("b", DType::int8, {1, length}), codes);
  const ValueId gap = b.quantized(b.layer("gap").op(Op::sub, {left, right}), DType::int8, codes);
  b.set_outputs({b.quantize(b.layer("distance").op(Op::abs, {gap}), DType::int8, codes)});
  return graph;
}

// Passes and targets work in the compiler too.
static_assert(armq::check(*armq::transform(distance(256), lower), target).empty());

/// Prints what the target has against a lowered model, and counts it.
std::size_t report(const armq::Result<Graph>& lowered) {
  const auto objections = armq::check(*lowered, target);
  for (const armq::Objection& objection : objections)
    std::puts(armq::concat(objection.layer, ": ", objection.reason, '\0').view().data());
  return objections.size();
}

}  // namespace acme

int main() {
  std::puts("Without the pass:");
  const std::size_t before = acme::report(armq::transform(acme::distance(300), acme::to_int32));
  std::puts("With it:");
  const std::size_t after = acme::report(armq::transform(acme::distance(300), acme::lower));
  return before == 2 && after == 1 ? 0 : 1;
}
