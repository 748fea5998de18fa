#pragma once

// Gives a chain's arithmetic on int8 codes shorter forms, for the vector kernel. Each is tried on
// every code, or every pair of them, and is taken only if all results stay.

#include <algorithm>
#include <cstdint>

#include "armq/kernels/ops/byte_factor.hpp"
#include "armq/kernels/ops/chain/assembler.hpp"

namespace armq::detail::chain {

template <class Lazy = void>
class Shortener {
 public:
  constexpr explicit Shortener(ChainJob& job) : job_(&job) {}

  /// The chain makes `count` elements.
  constexpr void run(Index count) {
    constexpr Index worth_all_pairs = 8192;
    for (Index at = 0; at < job_->instruction_count; ++at) {
      Instruction& last = job_->instructions[at];
      const KindInfo& info = kind_table[last.kind];
      if (!is_quick_rescale(last) || info.out != DType::int8) continue;
      if (info.in == DType::int8)
        shorten_factor(last.arguments);
      else if (count >= worth_all_pairs)
        weigh_sum(at);
    }
    drop_unused();
  }

 private:
  static constexpr Index codes = 256;

  /// An operand of a sum, as a function of an input's codes.
  struct Term {
    std::uint8_t slot = 0;
    double gain = 1;
    Int values[codes] = {};
  };

  template <class Operation>
  static constexpr bool is(const Instruction& instruction) {
    return kind_table[instruction.kind].operation == kind_of<Operation>;
  }

  static constexpr bool is_quick_rescale(const Instruction& instruction) {
    return is<Rescale<ScaleForm::high_word>>(instruction) ||
           is<Rescale<ScaleForm::raised>>(instruction);
  }

  /// Leaves only the bits of a `ByteFactor`.
  static constexpr void shorten_factor(Immediates& with) {
    const auto units = ByteFactor::units_for(with.input_zero_point, 1, with.factor, with.rounding);
    if (!units) return;
    const Long multiplier = *units << (with.factor.shift - ByteFactor::fraction_bits);
    if (multiplier > INT32_MAX) return;
    with.factor.multiplier = static_cast<Int>(multiplier);
    with.rounding = Rounding::single;
  }

  /// The instruction that makes an operand of the one `at`; -1 for an input.
  constexpr Index source(Index at, Index operand) const {
    const std::uint8_t slot = job_->instructions[at].operands[operand];
    while (--at >= 0 && job_->instructions[at].result != slot) continue;
    return at;
  }

  /// False unless the instruction `at` ends a run of rescales from an int8 input.
  constexpr bool find_term(Index at, Term& term) const {
    if (at < 0) return false;
    const Instruction& last = job_->instructions[at];
    if (!is<Affine>(last) && !is<ScaleOnly>(last)) return false;
    if (kind_table[last.kind].in == DType::int8 && source(at, 0) < 0) {
      term.slot = last.operands[0];
      for (Int i = 0; i < codes; ++i) term.values[i] = i + INT8_MIN;
    } else if (!find_term(source(at, 0), term)) {
      return false;
    }
    term.gain *= last.arguments.factor.real();
    for (Int& value : term.values)
      value = (is<Affine>(last) ? Affine::apply : ScaleOnly::apply)(last.arguments, value);
    return true;
  }

  /// Makes a `WeighedSum` of the rescale `at`, if that ends the sum of two inputs and some offset
  /// gives all of its results.
  constexpr void weigh_sum(Index at) {
    const Index sum = source(at, 0);
    Term a, b;
    if (sum < 0 || !is<Add>(job_->instructions[sum]) || !find_term(source(sum, 0), a) ||
        !find_term(source(sum, 1), b))
      return;
    Instruction& last = job_->instructions[at];
    const Immediates& with = last.arguments;
    constexpr Long one = Long{1} << WeighedSum::fraction_bits;
    const double unit = with.factor.real() * one, most = 7.9 * one;
    if (a.gain * unit > most || b.gain * unit > most) return;
    const auto first = static_cast<Int>(math::round_even(a.gain * unit));
    const auto second = static_cast<Int>(math::round_even(b.gain * unit));

    // Each pair bounds the offset from both sides, unless its result is a bound.
    Long low = -(Long{1} << 45), high = -low;
    for (Long i = 0; i < codes && low <= high; ++i)
      for (Long j = 0; j < codes; ++j) {
        const Long code =
            Rescale<ScaleForm::full>::apply(with, wrap(Long{a.values[i]} + b.values[j]));
        const Long least = code * one - (i + INT8_MIN) * first - (j + INT8_MIN) * second;
        if (code > with.min) low = std::max(low, least);
        if (code < with.max) high = std::min(high, least + one - 1);
      }
    if (low > high) return;
    last = {kind_of<WeighedSum>,
            {a.slot, b.slot},
            last.result,
            {.min = with.min, .max = with.max, .weights = {first, second}, .offset = low}};
  }

  constexpr void drop_unused() {
    bool is_used[ChainJob::max_instructions] = {};
    is_used[job_->instruction_count - 1] = true;
    for (Index at = job_->instruction_count - 1; at >= 0; --at)
      for (Index i = 0; is_used[at] && i < kind_table[job_->instructions[at].kind].operand_count;
           ++i)
        if (const Index made = source(at, i); made >= 0) is_used[made] = true;
    Index kept = 0;
    for (Index at = 0; at < job_->instruction_count; ++at)
      if (is_used[at]) job_->instructions[kept++] = job_->instructions[at];
    job_->instruction_count = kept;
  }

  ChainJob* job_;
};

}  // namespace armq::detail::chain
