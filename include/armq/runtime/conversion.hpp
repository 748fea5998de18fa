#pragma once

// Between the numbers that people keep, and those at a model's ends.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "armq/graph/ends.hpp"

namespace armq {

/// What the codes of an integer input stand for, if the graph has one scale for all of them.
inline Quantization scale_of_input(const Graph& graph, ValueId input) {
  if (!detail::is_integer(graph.dtype(input))) return {};
  Quantization found = graph.quantization(input);
  if (found) return found.by_channel() ? Quantization() : found;
  for (const NodeId node : detail::consumers(graph, input)) {
    if (graph.op(node) != Op::dequantize) return {};
    const Quantization codes = graph.get<attr::Codes>(node).quantization;
    if (codes.by_channel() || (found && found != codes)) return {};
    found = codes;
  }
  return found;
}

/// The same for an integer output.
inline Quantization scale_of_output(const Graph& graph, ValueId output) {
  if (!detail::is_integer(graph.dtype(output))) return {};
  Quantization found = graph.quantization(output);
  for (NodeId node = graph.producer(output); !found && node != NodeId::none;
       node = graph.producer(graph.input(node))) {
    if (graph.op(node) == Op::quantize) found = graph.get<attr::Codes>(node).quantization;
    const bool selects = detail::info(graph.op(node)).has(detail::OpInfo::selects);
    if (!selects || graph.input_count(node) != 1) break;
  }
  return found.by_channel() ? Quantization() : found;
}

namespace detail {

template <class T>
T element_at(std::span<const std::byte> bytes, std::size_t at) {
  T element;
  std::memcpy(&element, bytes.data() + at * sizeof(T), sizeof(T));
  return element;
}

/// `into` has room for what `change` makes of each `From`.
template <class From, class Change>
void change_elements(std::span<const std::byte> from, std::span<std::byte> into,
                     const Change& change) {
  for (std::size_t at = 0; at < from.size() / sizeof(From); ++at) {
    const auto changed = change(element_at<From>(from, at));
    std::memcpy(into.data() + at * sizeof changed, &changed, sizeof changed);
  }
}

/// `quantize` to codes of at most 16 bits, without a branch that depends on the data.
template <class Code>
void quantize_narrow(std::span<const std::byte> reals, std::span<std::byte> into,
                     const Quantization& to, QuantizeRule rule) {
  const float scale = math::through_memory(math::to_float(to.scale));
  const float inverse = math::to_float(1 / to.scale);
  const auto low = static_cast<float>(to.min - to.zero_point);
  const auto high = static_cast<float>(to.max - to.zero_point);
  const bool multiplies = rule == QuantizeRule::multiply_round_even;
  const int ties_away = rule == QuantizeRule::divide_round_away ? 1 : 0;
  change_elements<float>(reals, into, [=, zero = to.zero_point](float real) {
    const float ratio = multiplies ? real * inverse : real / scale;
    const float steps = std::min(std::max(ratio == ratio ? ratio : 0, low), high);
    const auto whole = static_cast<int>(steps);
    const float rest = steps - static_cast<float>(whole);
    const int tie = (whole & 1) | ties_away;
    const int up = int{rest > 0.5F} | (int{rest == 0.5F} & tie);
    const int down = int{rest < -0.5F} | (int{rest == -0.5F} & tie);
    return static_cast<Code>(whole + up - down + zero);  // NOLINT(*-widening-cast): it fits int.
  });
}

struct Conversion {
  DType from, to;
  /// Of the side that is not float32. Without it, the two sides have the same bytes.
  Quantization codes{};
  QuantizeRule rule{};

  /// Quantizes or dequantizes.
  void apply(std::span<const std::byte> given, std::span<std::byte> into) const {
    // The copies tell the compiler that no store changes them.
    with_storage(from == DType::float32 ? to : from, [&, held = codes, how = rule]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        if (from == DType::float32 && sizeof(T) <= 2 &&
            held.zero_point == static_cast<T>(held.zero_point))
          quantize_narrow<T>(given, into, held, how);
        else if (from == DType::float32)
          change_elements<float>(given, into,
                                 [=](float x) { return static_cast<T>(quantize(x, held, how)); });
        else
          change_elements<T>(given, into, [=](T code) { return dequantize(code, held); });
      }
    });
  }

  /// The floats that lie more than a step beyond the codes' range.
  Index count_clipped(std::span<const std::byte> reals) const {
    const float low = dequantize(codes.min - 1, codes), high = dequantize(codes.max + 1, codes);
    Index count = 0;
    for (std::size_t at = 0; at < reals.size() / sizeof(float); ++at)
      count += element_at<float>(reals, at) < low || element_at<float>(reals, at) > high;
    return count;
  }

  /// int4 and int48 come in wider types. `first` is the position of the first element.
  Status check_range(std::span<const std::byte> given, std::int64_t first) const {
    if (from == to || (to != DType::int4 && to != DType::int48)) return {};
    for (std::size_t at = 0; at < given.size() / static_cast<std::size_t>(size_of(to)); ++at) {
      const std::int64_t value = to == DType::int4 ? element_at<std::int8_t>(given, at)
                                                   : element_at<std::int64_t>(given, at);
      if (value < min_of(to) || value > max_of(to))
        return Error(Errc::invalid, "holds ", value, " at position ",
                     first + static_cast<std::int64_t>(at), ", beyond the range of ", to);
    }
    return {};
  }
};

}  // namespace detail
}  // namespace armq
