#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/diff/layers.hpp"
#include "armq/graph/rules/tosa_types.hpp"

/// Whether a tensor from another program holds a layer's result, whatever its name and layout.
namespace armq::detail::analysis {

/// A tensor that a run left.
struct Observed {
  std::string name;
  Tensor tensor;
  Quantization codes{};  ///< Where the run says so.
  Index output = -1;     ///< Which output of the run it is, if any.
  /// Its numbers are codes of this type, but for some that do not fit it.
  std::optional<DType> overflows{};
  ValueId value = ValueId::none;  ///< In the graph that was run, if armq ran it.

  DType dtype() const { return overflows.value_or(tensor.dtype()); }
};

/// How an observed number becomes a real in a layer's terms.
struct Reading {
  double scale = 1, zero_point = 0;
  /// It has the layer's own precision, so it can be held to a step. A float original has not.
  bool is_strict = true;

  double operator()(double number) const { return (number - zero_point) * scale; }
};

inline Reading reading_of(const Quantization& codes) {
  return codes ? Reading{codes.scale, static_cast<double>(codes.zero_point)} : Reading{};
}

/// Whether floats are dequantized codes. Most suffice, since a fault may have struck the others.
inline bool lies_on_steps(const Tensor& reals, double scale) {
  const Reals numbers(reals);
  const Index size = reals.size();
  Index on = 0, off = 0;
  const auto count = [&](Index at) {
    if (const double steps = numbers[at] / scale; steps != 0 && std::isfinite(steps))
      ++(std::abs(steps - std::round(steps)) < 0.01 ? on : off);
  };
  for (Index i = 0; i < Probe::glance && size > 2 * Probe::glance; ++i)
    count(Probe::scattered(i, size));
  if (off > 4 * on + Probe::glance / 4) return false;
  on = off = 0;
  for (Index i = 0; i < std::min(size, Probe::most); ++i) count(Probe::place(i, size));
  return on >= 2 * off;
}

inline std::optional<Reading> reading_of(const Observed& seen, const Type& layer) {
  const DType from = seen.dtype(), to = layer.dtype;
  const Quantization &ours = layer.quantization, &theirs = seen.codes;
  if (seen.tensor.size() != element_count(layer.shape)) return std::nullopt;
  if (from == DType::float32) {
    if (to != DType::float32 && !ours) return std::nullopt;
    return Reading{1, 0, to == DType::float32 || lies_on_steps(seen.tensor, ours.scale)};
  }
  const bool twins = rules::signed_twin(from) == rules::signed_twin(to);
  const bool both_wide = size_of(from) >= 4 && size_of(to) >= 4 && to != DType::float32;
  const bool alike = twins || both_wide || (from == DType::int8 && to == DType::int4);
  Reading same = reading_of(ours);
  if (twins) same.zero_point += static_cast<double>(min_of(from) - min_of(to));
  if (alike &&
      (!ours || !theirs ||
       (std::abs(theirs.scale / ours.scale - 1) < 1e-6 && theirs.zero_point == same.zero_point)))
    return same;
  if (!theirs || size_of(from) > 2 || (!ours && to != DType::float32)) return std::nullopt;
  return Reading{theirs.scale, static_cast<double>(theirs.zero_point), false};
}

/// How near an observed tensor comes to a layer's result, if it is stored in `order`.
struct Likeness {
  static constexpr double near = 0.5;

  std::size_t tensor = 0;
  Shape order{};
  Reading reading{};
  double distance = 0;   ///< The RMS error over the spread of the layer's result.
  bool follows = false;  ///< It rises and falls with the result, more than chance would have it.
  double explained = 0;

  bool is(const Likeness& other) const { return tensor == other.tensor && order == other.order; }
  bool is_near() const { return distance < near; }
  /// As near as two sound runs come.
  bool is_close() const { return distance <= 0.02; }
  bool resembles() const { return is_near() || follows; }
  /// The lowest is the best.
  double rank() const { return is_near() ? distance : 2 - explained; }
};

/// Where the elements of a layer's probe lie in tensors of other shapes. Many layers ask alike.
class Arrangements {
 public:
  struct Arrangement {
    Shape order;
    std::vector<Index> offsets;
  };

  /// One for each order in which `stored` may hold `shape`. They are good until the next call.
  const std::vector<Arrangement>& of(const Shape& shape, const Shape& stored) {
    constexpr std::size_t most = 1024;
    std::vector<Index> key{shape.size()};
    for (const Shape& part : {shape, stored}) key.insert(key.end(), part.begin(), part.end());
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    if (known_.size() == most) known_.clear();
    std::vector<Arrangement>& made = known_[key];
    const Probe probe(shape);
    for (const Shape& order : likely_orders(stored, shape))
      made.push_back({order, probe.offsets(strides_in(shape, order))});
    return made;
  }

 private:
  std::map<std::vector<Index>, std::vector<Arrangement>> known_;
};

/// A sample of a layer's result.
class SampledResult {
 public:
  static constexpr Index fewest = 8;

  SampledResult(const Type& type, const Tensor& result, Arrangements& arrangements)
      : type_(type), arrangements_(&arrangements) {
    const Reals reals(result, type.quantization);
    for (Index i = 0, size = result.size(); i < std::min(size, Probe::most); ++i)
      reals_.push_back(reals[Probe::place(i, size)]);
    for (const double real : reals_)
      if (std::isfinite(real)) reach_ = std::max(reach_, std::abs(real));
  }

  /// One for each order in which `seen` may hold the result; none if it cannot.
  std::vector<Likeness> likenesses(const Observed& seen, std::size_t number) const {
    std::vector<Likeness> found;
    if (const std::optional<Reading> reading = reading_of(seen, type_))
      for (const auto& [order, offsets] : arrangements_->of(type_.shape, seen.tensor.shape())) {
        Likeness& likeness = found.emplace_back(Likeness{number, order, *reading});
        if (std::ssize(reals_) > 2 * Probe::glance) {
          measure(seen.tensor, offsets, Probe::glance, likeness);
          if (likeness.distance > 1 && likeness.explained < 0.1) continue;
        }
        measure(seen.tensor, offsets, std::ssize(reals_), likeness);
      }
    return found;
  }

  /// In the best order.
  double distance_to(const Observed& seen) const {
    double nearest = HUGE_VAL;
    for (const Likeness& likeness : likenesses(seen, 0))
      nearest = std::min(nearest, likeness.distance);
    return nearest;
  }

  /// Whether it could not as well be many another tensor, as zeros or a few numbers could.
  bool is_telling() const {
    LineFit line;
    for (const double real : reals_)
      if (std::isfinite(real)) line.add(real, real);
    return std::ssize(reals_) >= fewest && line.variance_of_x() > floor() * floor();
  }

 private:
  /// A result without spread, such as a single number, still has its rounding.
  double floor() const {
    return type_.quantization ? 3 * type_.quantization.scale : 1e-2 * reach_ + 1e-30;
  }

  void measure(const Tensor& tensor, const std::vector<Index>& offsets, Index some,
               Likeness& likeness) const {
    const Reals numbers(tensor);
    // Like a NaN, one wild value must not hide that all others agree.
    const double wild = 100 * (reach_ + floor());
    LineFit line;
    double squares = 0, lost = 0;
    for (Index n = 0, all = std::ssize(reals_); n < some; ++n) {
      const auto i = static_cast<std::size_t>(some == all ? n : Probe::scattered(n, all));
      const double ours = reals_[i], theirs = likeness.reading(numbers[offsets[i]]);
      if (!std::isfinite(ours) || !std::isfinite(theirs)) {
        lost += std::isfinite(ours) != std::isfinite(theirs);
        continue;
      }
      line.add(ours, theirs);
      if (std::abs(ours - theirs) > wild)
        ++lost;
      else
        squares += (ours - theirs) * (ours - theirs);
    }
    const double spread = line.variance_of_x() + floor() * floor();
    const auto count = static_cast<double>(some);
    likeness.distance = std::sqrt((squares / spread + lost) / count);
    likeness.explained = line.explained();
    likeness.follows = line.count() > 3 && line.explained() > std::clamp(16 / count, 0.25, 0.98);
  }

  Type type_;
  Arrangements* arrangements_;
  std::vector<double> reals_;
  double reach_ = 0;  ///< Of the finite ones.
};

/// In the layer's shape: as its codes if it has such codes, and as reals otherwise.
inline Tensor in_terms_of(const Type& layer, const Observed& seen, const Likeness& likeness) {
  Tensor moved = restored(seen.tensor, layer.shape, likeness.order);
  const bool has_codes = likeness.reading.is_strict && !seen.overflows;
  if (seen.dtype() == DType::float32 || (seen.dtype() == layer.dtype && has_codes)) return moved;
  Tensor converted(has_codes ? layer.dtype : DType::float32, layer.shape);
  const auto shift = layer.quantization.zero_point - std::llround(likeness.reading.zero_point);
  for (Index at = 0, size = moved.size(); at < size; ++at)
    if (has_codes)
      converted.set(at, moved.integer(at) + shift);
    else
      converted.set(at, likeness.reading(moved.real(at)));
  return converted;
}

}  // namespace armq::detail::analysis
