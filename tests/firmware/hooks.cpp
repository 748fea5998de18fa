// Holds a board's hooks against the plain ones, on full-range data. It runs on the board, and its
// status tells which check fails.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "armq/kernels/compact/chain_casts.hpp"
#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/isa/scale_form.hpp"
#include "tests/firmware/numbers.hpp"

namespace armq::detail::compact {
namespace {

template <class Hooks, class T>
bool copies_and_fills() {
  const Numbers<T, 80> from;
  Numbers<T, 80> found, wanted = found;
  const Index start = between(0, 9), count = between(0, 50), filled = between(1, 20);
  Hooks::copy(found.at + 3, from.at + start, count);
  // Not by `memcpy`, which takes unaligned words.
  for (Index i = 0; i < count; ++i)
    wanted.at[3 + i] = static_cast<const volatile T&>(from.at[start + i]);
  Hooks::fill(found.at + 55, from.at[0], filled);
  std::fill_n(wanted.at + 55, filled, from.at[0]);
  return found == wanted;
}

template <class Hooks, class Input>
bool multiplies() {
  const Numbers<Input, 100> inputs;
  const Numbers<std::int8_t, 5 * 16 * 12> weights;
  const Numbers<std::int32_t, 16> start;
  Numbers<std::int32_t, 16> found, wanted = found;
  const Index depth_blocks = between(1, 5), channels = between(1, 12);
  const Input* first = inputs.at + between(0, 3);
  const std::int8_t *ours = weights.at, *theirs = weights.at;
  Hooks::multiply(found.at, start.at, first, ours, depth_blocks, channels);
  Plain<Hooks::layout>::multiply(wanted.at, start.at, first, theirs, depth_blocks, channels);
  return found == wanted && ours == theirs;
}

/// Deep enough for the DSP's sums of int16 to come in parts, and often all at their extremes.
template <class Hooks, class Input>
bool multiplies_nibbles() {
  Numbers<Input, 1100> inputs;
  Numbers<std::int8_t, 1100 * 4> weights;
  const Numbers<std::int32_t, 8> start;
  Numbers<std::int32_t, 8> found, wanted = found;
  if (draw() % 4 == 0) {
    std::ranges::fill(inputs.at, std::numeric_limits<Input>::min());
    std::ranges::fill(weights.at, static_cast<std::int8_t>(0x88));
  }
  const Index most = 1088 / blocking(Hooks::layout, dtype_of<Input>, false).depth;
  const Index depth_blocks = between(1, draw() % 2 == 0 ? 3 : most), channels = between(1, 8);
  const Input* first = inputs.at + between(0, 3);
  const std::int8_t *ours = weights.at, *theirs = weights.at;
  Hooks::multiply_nibbles(found.at, start.at, first, ours, depth_blocks, channels);
  Plain<Hooks::layout>::multiply_nibbles(wanted.at, start.at, first, theirs, depth_blocks,
                                         channels);
  return found == wanted && ours == theirs;
}

template <class Hooks, class Input>
bool multiplies_taps() {
  const Numbers<Input, 100> inputs;
  const Numbers<std::int32_t, 16> start;
  Numbers<std::int32_t, 16> found, wanted = found;
  alignas(alignment) std::int16_t weights[9 * 8];
  std::int32_t offsets[9];
  for (std::int16_t& weight : weights) weight = static_cast<std::int16_t>(between(-255, 255));
  for (std::int32_t& offset : offsets)
    offset = static_cast<std::int32_t>(between(-40, 40) * Index{sizeof(Input)});
  const Index taps = between(1, 9);
  const std::int16_t *ours = weights, *theirs = weights;
  const Input* first = inputs.at + 40;
  const Index block = blocking(Hooks::layout, dtype_of<Input>, true).channels,
              count = between(1, block);
  if (count == block)
    Hooks::multiply_taps(found.at, start.at, first, offsets, ours, taps);
  else
    Hooks::multiply_taps(found.at, start.at, first, offsets, ours, taps, count);
  Plain<Hooks::layout>::multiply_taps(wanted.at, start.at, first, offsets, theirs, taps, count);
  std::copy(found.at + count, found.at + block, wanted.at + count);  // These may be anything.
  return found == wanted && ours == theirs;
}

template <class L>
bool scales() {
  const FactorTraits how{draw() % 2 == 0, draw() % 2 == 0, draw() % 4 == 0};
  const Rounding rounding = how.twice ? Rounding::twice : Rounding::single;
  const Numbers<std::int32_t, 4> values;
  std::int32_t multipliers[4], exponents[4], found[4];
  for (Index i = 0; i < 4; ++i) {
    const FixedPoint factor =
        normalized({number<std::int32_t>() & INT32_MAX,
                    static_cast<std::int32_t>(between(how.raises ? 2 : 32, 62))},
                   rounding);
    multipliers[i] = factor.multiplier;
    exponents[i] = 31 - factor.shift;
  }
  L::store(found, L::scale(L::load(values.at), L::load(multipliers), L::load(exponents), how));
  const auto seen = [&](std::int64_t result) {
    const std::int64_t most = how.raises ? 1 << 28 : INT32_MAX;
    return std::clamp(result, how.rectified ? 0 : -most, most);
  };
  for (Index i = 0; i < L::count; ++i)
    if (seen(found[i]) !=
        seen(apply_scale(values.at[i], {multipliers[i], 31 - exponents[i]}, rounding)))
      return false;
  return true;
}

/// Whether `compute(lanes, a, b, c)` gives in each lane what it gives for `Scalar`.
template <class L, class Compute>
bool agrees(Compute compute) {
  const Numbers<std::int32_t, 4> a, b, c;
  std::int32_t found[4];
  L::store(found, compute(L{}, L::load(a.at), L::load(b.at), L::load(c.at)));
  for (Index i = 0; i < L::count; ++i)
    if (found[i] != compute(Scalar{}, a.at[i], b.at[i], c.at[i])) return false;
  return true;
}

template <class Lanes, int... Counts>
bool computes_in_lanes() {
  const Numbers<std::int8_t, 16> bytes;
  const Numbers<std::int16_t, 16> halfwords;
  const Numbers<std::int32_t, 16> words;
  const auto n = number<std::int32_t>(), gain = n & INT32_MAX;
  const FactorTraits how{.twice = draw() % 2 == 0};
#define AGREES(...)                                                               \
  agrees<Lanes>([&]<class L>(L, [[maybe_unused]] auto a, [[maybe_unused]] auto b, \
                             [[maybe_unused]] auto c) { return __VA_ARGS__; })
  return AGREES(L::subtract(L::add(L::multiply(a, n), n), L::subtract(L::multiply(b, c), n))) &&
         AGREES(L::multiply_add(L::abs(a), L::leading_zeros(b), n)) &&
         AGREES(L::if_greater(a, b, c, L::if_equal(a, b, L::all(n), L::min(a, L::max(b, c))))) &&
         AGREES(L::raise(a, b & L::all(31)) ^ L::lower(c, b & L::all(31))) &&
         AGREES(L::raise(a, n & 31) ^ L::lower(c, n & 31)) &&
         AGREES(L::halve(a, b & L::all(31)) ^ L::lower_unsigned(c, b & L::all(31))) &&
         AGREES(L::multiply_fraction(a, gain) ^ L::multiply_fraction(b, c | L::all(1))) &&
         AGREES(L::look_up(bytes.at + 8, L::lower(a, 28)) ^
                L::look_up(halfwords.at + 8, L::lower(b, 28)) ^
                L::look_up(words.at + 8, L::lower(c, 28))) &&
         (AGREES(L::template halve<Counts>(a) ^ L::template multiply_halve<Counts>(b, c)) && ...) &&
         (AGREES(L::template multiply_halve<Counts + 32>(a, b)) && ...) &&
         AGREES(L::template multiply_halve<32>(a, b)) &&
         (AGREES(L::template scale_down<Counts + 31>(a, gain, how)) && ...);
#undef AGREES
}

template <class Lanes, class T, Index Count>
bool touches_only_its_lanes() {
  using L = typename Lanes::template First<Count>;
  const Numbers<T, 8> from;
  Numbers<T, 8> found, wanted = found;
  std::int64_t sum = 0;
  for (Index i = 0; i < L::count; ++i) sum += wanted.at[1 + i] = from.at[3 + i];
  L::store(found.at + 1, L::load(from.at + 3));
  return found == wanted && L::add_across(std::int64_t{0}, L::load(from.at + 3)) == sum &&
         L::add_across(std::int32_t{0}, L::only(L::all(1))) == L::count;
}

template <class Hooks, Index Bytes, Index To, Index From>
bool copies_runs() {
  const Numbers<std::uint8_t, 800> from;
  Numbers<std::uint8_t, 800> found, wanted = found;
  const Index count = between(1, std::min<Index>(20, 380 / std::max({To, From, -From})));
  const Index start = between(400, 404), place = between(0, 4);
  const auto* const in = reinterpret_cast<const std::byte*>(from.at) + start;
  auto* const out = reinterpret_cast<std::byte*>(found.at) + place;
  if (!Hooks::template copy_runs<Bytes, To, From>(out, in, count))
    for (Index i = 0; i < count; ++i) Hooks::template copy_run<Bytes>(out + i * To, in + i * From);
  for (Index i = 0; i < count * Bytes; ++i)
    wanted.at[place + i / Bytes * To + i % Bytes] =
        static_cast<const volatile std::uint8_t&>(from.at[start + i / Bytes * From + i % Bytes]);
  return found == wanted;
}

template <class Hooks, class T, Index Depth, Index Width>
bool folds_and_multiplies_rows() {
  using Theirs = Plain<Hooks::layout>;
  const Numbers<T, static_cast<std::size_t>(5 * Depth + 3)> codes;
  const T* const row = codes.at + between(0, 3);
  const auto folds = [row]<Reduction How>() {
    return Hooks::template fold_row<How, Depth>(row) == Theirs::template fold_row<How, Depth>(row);
  };
  if constexpr (Width != 0) {
    const auto found = Hooks::template multiply_rows<Depth, Width>(row, row + Depth);
    const auto wanted = Theirs::template multiply_rows<Depth, Width>(row, row + Depth);
    if (found.sum != wanted.sum || !std::equal(found.with, found.with + Width, wanted.with))
      return false;
  }
  return folds.template operator()<Reduction::sum>() &&
         folds.template operator()<Reduction::min>() && folds.template operator()<Reduction::max>();
}

/// In every other round, many products or inputs are subnormal.
template <class Hooks>
bool multiplies_floats() {
  float inputs[20], weights[5 * 32], start[32], found[32] = {}, wanted[32] = {};
  const float gains[] = {1e-9F, 1e-9F, 1e-38F, 1e-44F}, gain = gains[draw() % 4];
  for (float& input : inputs) input = static_cast<float>(number<std::int16_t>()) * gain;
  for (float& weight : weights) weight = static_cast<float>(number<std::int16_t>()) * 1e-5F;
  for (float& sum : start) sum = static_cast<float>(number<std::int8_t>()) * gain;
  const Index depth = between(1, 4), channels = between(1, 28);
  const std::int32_t offsets[] = {0, 12, 4, 40};
  const float *ours = weights, *theirs = weights;
  Hooks::Reproducible::multiply(found, start, inputs, ours, depth, channels);
  Hooks::Reproducible::multiply_taps(found + 28, start, inputs, offsets, ours, depth);
  Plain<Hooks::layout, true>::multiply(wanted, start, inputs, theirs, depth, channels);
  Plain<Hooks::layout, true>::multiply_taps(wanted + 28, start, inputs, offsets, theirs, depth);
  const auto bits = [](float real) { return std::bit_cast<std::uint32_t>(real); };
  return std::ranges::equal(found, wanted, {}, bits, bits) && ours == theirs;
}

/// Of any bits, and of numbers at and next to a tie.
bool casts() {
  const float tie = static_cast<float>(number<std::int32_t>() >> 7) * 0.5F;
  const auto bits = draw() % 4 == 0 ? draw() : std::bit_cast<std::uint32_t>(tie) + draw() % 3 - 1;
  const auto x = std::bit_cast<float>(bits);
  const Immediates with{.input_zero_point = number<std::int16_t>(),
                        .output_zero_point = number<std::int8_t>(),
                        .min = INT16_MIN,
                        .max = INT16_MAX,
                        .alpha = draw() % 2 == 0 ? 1 : static_cast<float>(between(1, 999)) / 100,
                        .rule = static_cast<QuantizeRule>(draw() % 3)};
  const auto is_same = [&]<class Operation>(Operation operation, auto operand) {
    return apply_quickly(operation, with, operand) == Operation::apply(with, operand);
  };
  return is_same(chain::RoundToInt{}, x) && is_same(chain::Quantize<chain::Int>{}, x) &&
         is_same(chain::Dequantize<chain::Int>{}, number<std::int16_t>());
}

template <class Lanes, class T>
bool finds_the_larger() {
  using L = typename Lanes::template Narrow<T>;
  const Numbers<T, 17> a, b;
  Numbers<T, 17> found, wanted = found;
  L::store(found.at, L::max(L::load(a.at + 1), L::max(L::load(b.at), L::all(a.at[0]))));
  for (Index i = 0; i < L::count; ++i) wanted.at[i] = std::max({a.at[1 + i], b.at[i], a.at[0]});
  return found == wanted;
}

/// The hooks that do not depend on how weights are packed.
template <class Hooks>
int first_failure_in_rows() {
  using L = typename Hooks::Lanes;
  using std::int8_t, std::int16_t, std::int32_t;
  // clang-format off
  bool (*const checks[])() = {
      computes_in_lanes<L, 1, 15, 31>, casts, multiplies_floats<Hooks>,
      finds_the_larger<L, int8_t>, finds_the_larger<L, int16_t>,
      touches_only_its_lanes<L, int8_t, 1>, touches_only_its_lanes<L, std::uint16_t, 2>,
      touches_only_its_lanes<L, int32_t, 3>,
      copies_runs<Hooks, 1, 1, 17>, copies_runs<Hooks, 1, 18, 1>, copies_runs<Hooks, 1, 1, -3>,
      copies_runs<Hooks, 2, 2, 6>, copies_runs<Hooks, 2, 5, 2>, copies_runs<Hooks, 4, 12, 4>,
      copies_runs<Hooks, 3, 3, 0>, copies_runs<Hooks, 7, 9, 7>, copies_runs<Hooks, 13, 13, 20>,
      copies_runs<Hooks, 41, 42, 41>, copies_runs<Hooks, 70, 75, 70>,
      folds_and_multiplies_rows<Hooks, int8_t, 7, 3>, folds_and_multiplies_rows<Hooks, int8_t, 149, 4>,
      folds_and_multiplies_rows<Hooks, int16_t, 3, 1>, folds_and_multiplies_rows<Hooks, int16_t, 40, 2>,
      folds_and_multiplies_rows<Hooks, int32_t, 11, 0>};
  // clang-format on
  for (int check = 0; check < std::ssize(checks); ++check)
    for (int round = 0; round < (check < 2 ? 3000 : 100); ++round)
      if (!checks[check]()) return 30 + check;
  return 0;
}

template <class Hooks>
int first_failure() {
  bool (*const checks[])() = {
      copies_and_fills<Hooks, std::int8_t>,    copies_and_fills<Hooks, std::int16_t>,
      copies_and_fills<Hooks, std::int32_t>,   multiplies<Hooks, std::int8_t>,
      multiplies<Hooks, std::int16_t>,         multiplies_nibbles<Hooks, std::int8_t>,
      multiplies_nibbles<Hooks, std::int16_t>, multiplies_taps<Hooks, std::int8_t>,
      multiplies_taps<Hooks, std::int16_t>,    scales<typename Hooks::Lanes>};
  for (int check = 0; check < std::ssize(checks); ++check)
    for (int round = 0; round < (check + 1 == std::ssize(checks) ? 50'000 : 300); ++round)
      if (!checks[check]()) return 10 + check;
  return 0;
}

int check_both_layouts() {
  using Best = Native<Isa::helium>::type;
  for (const auto check : {first_failure<Native<Isa::portable>::type>, first_failure<Best>,
                           first_failure_in_rows<Best>})
    if (const int failure = check(); failure != 0) return failure;
  return 0;
}

}  // namespace
}  // namespace armq::detail::compact

int main() { return armq::detail::compact::check_both_layouts(); }
