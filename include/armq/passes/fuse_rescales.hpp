#pragma once

#include "armq/passes/support/ranges.hpp"

namespace armq {

/// Keeps chains of element-wise arithmetic in int32: the rescale out of one operator and the
/// rescale into the next become one. This drops a rounding, so it changes bytes, and is not in
/// `lower`.
///
/// The saturation between the two stays, as an int32 minimum or maximum, unless the ranges prove it
/// idle. So the next operator sees no larger values than before, and cannot overflow.
struct FuseRescales {
  static constexpr std::string_view name = "FuseRescales";
  using needs = Facts<fact::Int32RescalesInserted>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    detail::Ranges ranges(graph);
    return rewrite(graph, detail::any_of(graph, Op::rescale, Op::abs, Op::negate),
                   [&](Builder& b, NodeId node) {
                     return graph.op(node) == Op::rescale ? fuse(b, node, ranges)
                                                          : defer_rescale(b, node);
                   });
  }

 private:
  using Range = detail::Range;

  static constexpr bool is_plain_rescale(const Graph& graph, NodeId node) {
    if (graph.op(node) != Op::rescale) return false;
    const auto rescale = graph.get<attr::Rescale>(node);
    return !rescale.per_channel && !rescale.input_unsigned && !rescale.output_unsigned;
  }

  /// Whether `node` rescales the int32 result of element-wise arithmetic or of a sum.
  static constexpr bool leaves_int32(const Graph& graph, NodeId node) {
    if (!is_plain_rescale(graph, node) || graph.dtype(graph.input(node)) != DType::int32)
      return false;
    const Op source = graph.op(graph.producer(graph.input(node)));
    return source == Op::reduce_sum ||
           (detail::info(source).has(detail::OpInfo::elementwise) && source != Op::table);
  }

  /// abs(rescale(x)) -> rescale(abs(x)), where it meets the next rescale.
  static constexpr ValueId defer_rescale(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    const NodeId rescale = graph.producer(graph.input(node));
    if (graph.dtype(graph.output(node)) != DType::int32 || !leaves_int32(graph, rescale))
      return ValueId::none;
    Values inputs = graph.inputs(rescale);
    inputs[0] = b.op(graph.operation(node), {inputs[0]});
    return b.op(graph.operation(rescale), inputs);
  }

  static constexpr ValueId fuse(Builder& b, NodeId second, detail::Ranges& ranges) {
    const Graph& graph = b.graph();
    if (!is_plain_rescale(graph, second)) return ValueId::none;
    ValueId middle = graph.input(second);
    Range kept = Range::of(graph.dtype(middle));
    for (; graph.is_made_by(middle, Op::clamp); middle = graph.input(graph.producer(middle)))
      kept = detail::clamp_bounds(graph, graph.producer(middle)).clamped(kept);

    const NodeId first = graph.producer(middle);
    if (!leaves_int32(graph, first)) return ValueId::none;
    auto fused = graph.get<attr::Rescale>(second);
    const auto before = graph.get<attr::Rescale>(first);
    const double inner = detail::factor_of(graph, first).real();
    const double factor = inner * detail::factor_of(graph, second).real();
    const bool stays_wide = fused.to == DType::int32 || before.to == DType::int32;
    // A coarse int32 value would put the bounds of its saturation too far off.
    if (!stays_wide || before.output_zero_point != fused.input_zero_point || inner == 0 ||
        inner > 1 || factor >= 0x1p28)
      return ValueId::none;

    const auto unscaled = [&](std::int64_t code) {
      return detail::math::saturate(
          detail::math::round_even(static_cast<double>(code - before.output_zero_point) / inner),
          INT32_MIN, INT32_MAX);
    };
    const Range bounds{unscaled(kept.low), unscaled(kept.high)};
    const Range range = ranges.of(graph.input(first));
    if (static_cast<double>(range.clamped(bounds).reach()) * factor >= 0x1p29) return ValueId::none;

    ValueId wide = graph.input(first);
    const auto bound = [&](std::int64_t value) {
      return b.scalar(DType::int32, static_cast<double>(value), graph.rank(wide));
    };
    if (range.low < bounds.low) wide = b.op(Op::maximum, {wide, bound(bounds.low)});
    if (range.high > bounds.high) wide = b.op(Op::minimum, {wide, bound(bounds.high)});
    if (fused.to == DType::int32 && detail::math::abs(factor - 1) < 1e-9) return wide;
    fused.input_zero_point = 0;
    return detail::emit_rescale(b, wide, FixedPoint::nearest(factor), fused);
  }
};

}  // namespace armq
