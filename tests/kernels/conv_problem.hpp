#pragma once

// Random convolutions, and a way to run them that notices any stray access.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "armq/core/tensor.hpp"
#include "armq/kernels/conv/pack.hpp"
#include "armq/kernels/table/table.hpp"

namespace armq::detail::conv_testing {

/// Bytes that end where a forbidden page starts, and follow bytes that must not change.
class FencedBytes {
 public:
  explicit FencedBytes(Index size) : size_(size), span_(round_up(size + guard, page())) {
    void* pages =
        mmap(nullptr, length(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ARMQ_ASSERT(pages != MAP_FAILED);
    pages_ = static_cast<std::byte*>(pages);
    ARMQ_ASSERT(mprotect(pages_ + span_, static_cast<std::size_t>(page()), PROT_NONE) == 0);
    std::fill_n(data() - guard, guard + size, filler);
  }

  explicit FencedBytes(std::span<const std::byte> bytes) : FencedBytes(std::ssize(bytes)) {
    std::ranges::copy(bytes, data());
  }

  FencedBytes(const FencedBytes&) = delete;
  FencedBytes& operator=(const FencedBytes&) = delete;

  ~FencedBytes() {
    EXPECT_EQ(std::count(data() - guard, data(), filler), guard)
        << "a kernel wrote before a buffer";
    munmap(pages_, length());
  }

  std::byte* data() const { return pages_ + span_ - size_; }
  std::span<std::byte> bytes() const { return {data(), static_cast<std::size_t>(size_)}; }

 private:
  static constexpr Index guard = 256;
  static constexpr std::byte filler{0xFF};  // As floats these are NaN, which spreads if it is used.

  static Index page() { return sysconf(_SC_PAGESIZE); }
  std::size_t length() const { return static_cast<std::size_t>(span_ + page()); }

  Index size_, span_;
  std::byte* pages_;
};

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool one_in(int cases) { return between(1, cases) == 1; }

  std::int32_t code(DType type) {
    return static_cast<std::int32_t>(between(min_of(type), max_of(type)));
  }

  /// Floats from -1 to 1, or codes over the whole range of the type.
  Tensor tensor(DType type, const Shape& shape) {
    Tensor tensor(type, shape);
    if (type == DType::float32) {
      for (float& x : tensor.view<float>()) x = static_cast<float>(code(DType::int16)) / 32768;
    } else {
      for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(engine_());
    }
    return tensor;
  }

 private:
  std::mt19937_64 engine_;
};

/// A layer with the tensors that it refers to.
struct Problem {
  DType type = DType::int8;
  ConvGeometry geometry;
  Tensor input, weights, bias, residual, table;
  std::vector<FixedPoint> factors;
  OutputStage stage;
  Shape output_strides;
  bool residual_in_place = false;
  bool plan_without_weights = false;
  bool reproducible = false;

  Problem(Dice& dice, DType input_type, const ConvGeometry& given)
      : type(input_type),
        geometry(given),
        input(dice.tensor(type, geometry.input)),
        weights(dice.tensor(type == DType::float32 ? type : DType::int8, geometry.weights())) {}

  ConvLayer layer() const {
    ConvLayer result{type, geometry, weights.bytes(), bias.bytes(), stage, output_strides};
    result.reproducible = reproducible;
    result.stage.factors = factors;
    result.stage.table = {reinterpret_cast<const std::int8_t*>(table.bytes().data()),
                          table.bytes().size()};
    return result;
  }

  Index output_elements() const {
    const Shape shape = geometry.output();
    if (output_strides.empty()) return element_count(shape);
    Index count = shape.back();
    for (Index axis = 0; axis < output_strides.size(); ++axis)
      count += (shape[axis] - 1) * output_strides[axis];
    return count;
  }

  Result<ConvPlan> plan(Isa isa, std::span<const ConvKernelId> kernels = conv_kernel_ids) const {
    ConvLayer planned = layer();
    if (plan_without_weights) planned.weights = planned.bias = {};
    return plan_conv(planned, isa, kernels);
  }

  /// Runs the items as three ranges, the last first, each with fresh scratch memory.
  Tensor run(const KernelTable& kernels, const ConvPlan& plan) const {
    Tensor result(output_type(layer()), {output_elements()});
    const FencedBytes packed(plan.packed_bytes), inputs(input.bytes()), residuals(residual.bytes());
    const FencedBytes outputs(residual_in_place ? residual.bytes() : result.bytes());
    pack_conv(layer(), plan, packed.bytes());
    const Index cuts[] = {0, plan.items / 3, plan.items / 2, plan.items};
    for (int range = 2; range >= 0; --range) {
      const FencedBytes scratch(plan.scratch_bytes);
      kernels.conv.run(
          plan,
          {packed.data(), inputs.data(), (residual_in_place ? outputs : residuals).data(),
           outputs.data(), scratch.data()},
          cuts[range], cuts[range + 1]);
    }
    std::ranges::copy(outputs.bytes(), result.bytes().begin());
    return result;
  }

  std::string describe() const {
    Text text = concat(type, geometry.input, " * ", geometry.weights(), " -> ",
                       output_type(layer()), geometry.output());
    for (const WindowAxis& axis : geometry.window)
      text << ' ' << Shape{axis.size, axis.stride, axis.dilation, axis.before, axis.after};
    return std::string(text.view());
  }
};

inline bool is_depthwise(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::depthwise || algorithm == ConvAlgorithm::sliding;
}

/// Whether it takes any window and any groups.
inline bool is_dense(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::direct || algorithm == ConvAlgorithm::picked ||
         algorithm == ConvAlgorithm::outer;
}

inline WindowAxis random_axis(Dice& dice) {
  return {dice.one_in(3) ? 1 : dice.between(1, 5), dice.one_in(2) ? 1 : dice.between(1, 4),
          dice.one_in(4) ? dice.between(1, 7) : 1, dice.one_in(2) ? 0 : dice.between(-1, 3),
          dice.one_in(2) ? 0 : dice.between(-1, 3)};
}

/// A geometry that the algorithm takes, of at most `macs` multiply-adds.
inline ConvGeometry random_geometry(Dice& dice, ConvAlgorithm algorithm, Index macs) {
  for (;;) {
    ConvGeometry geometry{{dice.one_in(3) ? dice.between(1, 4) : 1}, {}};
    const bool pointwise = is_dense(algorithm) && dice.one_in(5);
    const WindowAxis square{dice.one_in(2) ? 3 : 5, dice.between(1, 2)};
    for (Index left = algorithm == ConvAlgorithm::sliding ? 2 : dice.between(1, 3); left > 0;
         --left) {
      WindowAxis axis = pointwise ? WindowAxis{} : random_axis(dice);
      if (winograd_side(algorithm) != 0 && left <= 2)
        axis = {dice.one_in(4) ? dice.between(4, 7) : 3, 1, 1, axis.before, axis.after};
      if (algorithm == ConvAlgorithm::sliding)
        axis = {square.size, dice.one_in(8) ? 3 - square.stride : square.stride, axis.dilation,
                axis.before * axis.dilation, axis.after * axis.dilation};
      geometry.window.push_back(axis);
      geometry.input.push_back(dice.between(1, dice.one_in(8) ? 300 : 12));
    }
    const auto channels = [&] { return dice.between(1, dice.one_in(2) ? 5 : 80); };
    Index inputs = channels(), outputs = channels();
    if (is_depthwise(algorithm)) {
      geometry.groups = channels();
      inputs = 1;
      outputs = dice.one_in(4) ? dice.between(2, 5) : 1;
    } else if (is_dense(algorithm) && dice.one_in(4)) {
      geometry.groups = dice.between(2, 4);
    }
    geometry.input.push_back(inputs * geometry.groups);
    geometry.output_channels = outputs * geometry.groups;
    const Index work = element_count(geometry.output()) * element_count(geometry.weights());
    if (work > 0 && work / geometry.output_channels <= macs &&
        (winograd_side(algorithm) == 0 || geometry.window.size() >= 2))
      return geometry;
  }
}

/// Mostly near `typical`, so that few results saturate.
inline FixedPoint random_factor(Dice& dice, double typical, int bits) {
  if (dice.one_in(40))
    return {static_cast<std::int32_t>(dice.between(0, (std::int64_t{1} << bits) - 1)),
            static_cast<std::int32_t>(dice.between(2, 62))};
  const double factor = std::min(typical, 512.0) * static_cast<double>(dice.between(32, 256)) / 128;
  return FixedPoint::nearest(factor, bits);
}

inline OutputRange random_range(Dice& dice, DType type) {
  OutputRange range;
  if (type == DType::int8 || type == DType::int16) range.zero_point = dice.code(type) / 2;
  if (type == DType::int8 && dice.one_in(4)) range.zero_point = INT8_MIN;
  if (dice.one_in(2)) range = {range.zero_point, range.zero_point, INT32_MAX, 0.0F};
  if (dice.one_in(4))
    range = {range.zero_point, range.zero_point - 9, range.zero_point + 40, -1, 2};
  return range;
}

inline Rounding random_rounding(Dice& dice) { return static_cast<Rounding>(dice.between(0, 2)); }

/// An int8 add as exporters lower it.
inline ResidualAdd typical_residual(Dice& dice) {
  const auto factor = [&](double most) {
    return FixedPoint::nearest(most * static_cast<double>(dice.between(1 << 27, 1 << 30)) /
                               (1 << 30));
  };
  const Rounding rounding = random_rounding(dice);
  const auto bits = static_cast<std::int32_t>(dice.between(14, 22));
  return {{dice.code(DType::int8), bits, factor(0.5), rounding},
          {dice.code(DType::int8), bits, factor(0.5), rounding},
          factor(std::ldexp(3, -bits)),
          rounding,
          random_range(dice, DType::int8)};
}

inline void add_random_residual(Dice& dice, Problem& problem, DType type) {
  ResidualAdd add{.range = random_range(dice, type)};
  if (type != DType::float32) {
    const auto bits = static_cast<std::int32_t>(dice.between(0, 31 - 8 * size_of(type)));
    const std::int32_t shift = dice.one_in(2) ? bits : 0;
    for (ResidualAdd::Operand* operand : {&add.result, &add.residual})
      *operand = {dice.code(type), shift, random_factor(dice, std::ldexp(0.25, bits - shift), 31),
                  random_rounding(dice)};
    add.factor = random_factor(dice, std::ldexp(1, -bits), 31);
    add.rounding = random_rounding(dice);
  }
  problem.stage.residual = add;
  problem.residual = dice.tensor(type, {problem.output_elements()});
  problem.residual_in_place = dice.one_in(2);
}

inline void add_random_rescale(Dice& dice, Problem& problem) {
  const DType types[] = {problem.type, problem.type, DType::int8, DType::int16, DType::int32};
  const DType type = problem.stage.dtype = types[dice.between(0, 4)];
  problem.factors.clear();
  const Index channels = problem.geometry.output_channels;
  const double sum = std::sqrt(problem.weights.size() / channels) * 128 *
                     static_cast<double>(max_of(problem.type));
  for (Index left = dice.one_in(2) ? 1 : channels; left > 0; --left)
    problem.factors.push_back(random_factor(dice, static_cast<double>(max_of(type)) / sum,
                                            problem.type == DType::int8 ? 31 : 15));
  problem.stage.rounding = random_rounding(dice);
  if (type == DType::int8 && dice.one_in(4)) problem.table = dice.tensor(type, {256});
}

/// Gives a problem zero points, a bias, an output layout and an output stage.
inline void add_random_options(Dice& dice, Problem& problem) {
  const Shape output = problem.geometry.output();
  problem.bias =
      dice.tensor(accumulator_type(problem.layer()), {dice.one_in(5) ? 1 : output.back()});
  if (problem.type != DType::float32) {
    if (dice.one_in(2)) problem.geometry.input_zero_point = dice.code(problem.type);
    if (dice.one_in(6)) problem.geometry.weight_zero_point = dice.code(DType::int8);
    const std::int64_t most = dice.one_in(6) ? max_of(problem.bias.dtype()) : 20000;
    for (Index at = 0; at < problem.bias.size(); ++at)
      problem.bias.set(at, dice.between(-most, most));
    if (!dice.one_in(4)) add_random_rescale(dice, problem);
  }
  if (dice.one_in(4)) {
    Shape larger = output;
    for (Index& extent : larger) extent += dice.between(0, 2);
    problem.output_strides = dense_strides(larger);
    problem.output_strides.erase(output.size() - 1);
  }
  const DType type = output_type(problem.layer());
  problem.stage.range = random_range(dice, type);
  if (type != DType::int32 && type != DType::int48 && dice.one_in(3))
    add_random_residual(dice, problem, type);
}

}  // namespace armq::detail::conv_testing
