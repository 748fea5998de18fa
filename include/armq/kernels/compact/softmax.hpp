#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "armq/kernels/compact/bounded.hpp"
#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/compact/storage.hpp"
#include "armq/kernels/ops/softmax/reference.hpp"

namespace armq::detail::compact {

/// A softmax of codes, in any recipe. It needs no memory but its input, which it may overwrite: a
/// term that does not fit in the output is worked out twice.
template <class Hooks, const SoftmaxJob& Job>
class SoftmaxKernel {
  static constexpr SoftmaxRecipe recipe = Job.recipe;
  using Lanes = typename Hooks::Lanes;
  using Ints = typename Lanes::Ints;
  using In = Storage<Job.dtype>;
  using Out = Storage<recipe.to>;
  using Flag = std::uint8_t;

  static constexpr bool has_mask = Job.mask.rows != 0;
  static constexpr bool is_nibbles =
      recipe.form == SoftmaxForm::nibbles || recipe.form == SoftmaxForm::short_nibbles;
  static constexpr bool keeps_terms = sizeof(Out) == 2 && recipe.form == SoftmaxForm::litert_int16;

  static constexpr int term_bits = is_nibbles                                 ? 23
                                   : recipe.form == SoftmaxForm::litert_int16 ? 15
                                   : recipe.form == SoftmaxForm::litert_int8  ? 19
                                                                              : 31;
  using Sum = std::conditional_t<(Job.length >> (31 - term_bits)) == 0, std::int32_t, std::int64_t>;

 public:
  ARMQ_FOLDED static void run(const std::byte* const* inputs, std::byte* output) {
    const SoftmaxKernel kernel(inputs[1]);
    const auto* from = reinterpret_cast<const In*>(inputs[0]);
    auto* to = reinterpret_cast<Out*>(output);
    for (Index row = 0; row < Job.rows; ++row, from += Job.length, to += Job.length) {
      const auto* mask = reinterpret_cast<const Flag*>(Job.mask_of(inputs, row));
      const Ints largest = Lanes::all(largest_of(from, mask));
      kernel.finish(from, mask, largest, kernel.total(from, mask, largest, to), to);
    }
  }

 private:
  using Distance = bounded::Value<Lanes, 0, std::numeric_limits<std::make_unsigned_t<In>>::max()>;

  /// As `reference::SoftmaxTerms::Term`.
  struct Terms {
    Ints scaled, summed;
  };

  ARMQ_FOLDED explicit SoftmaxKernel(const std::byte* table)
      : table_(reinterpret_cast<const std::int16_t*>(table)) {}

  /// Calls `visit(lanes, only)` for each vector of a row. `only` zeros the lanes that do not count.
  template <class Visitor>
  ARMQ_FOLDED static void for_each([[maybe_unused]] const Flag* mask, Visitor visit) {
    for_each_vector<Lanes, Job.length>([&]<class L>(L lanes) ARMQ_FOLDED {
      if constexpr (has_mask)
        visit(lanes, [kept = take(lanes, mask)](Ints values)
                         ARMQ_FOLDED { return L::if_equal(kept, L::all(0), kept, values); });
      else
        visit(lanes, [](Ints values) ARMQ_FOLDED { return L::only(values); });
    });
  }

  ARMQ_FOLDED static std::int32_t largest_of(const In* from, const Flag* mask) {
    if constexpr (!has_mask) return Hooks::template fold_row<Reduction::max, Job.length>(from);
    constexpr std::int32_t least = std::numeric_limits<In>::min();
    Ints rises = Lanes::all(0);
    for_each(mask, [&](auto lanes, auto only) ARMQ_FOLDED {
      rises = Lanes::max(rises, only(Lanes::subtract(take(lanes, from), least)));
    });
    return Lanes::max_across(rises) + least;
  }

  template <SoftmaxRecipe::Measure By>
  ARMQ_FOLDED static auto measure(Distance distance) {
    using namespace bounded;
    return scaled<By.factor, Rounding::single>(within<0, By.farthest>(distance));
  }

  ARMQ_FOLDED Terms terms_at(Distance distance) const {
    using namespace bounded;
    if constexpr (is_nibbles) {
      const auto near = within<0, recipe.position.farthest>(distance);
      const auto at = masked<255>(raised<30 - recipe.position.factor.shift>(near));
      const auto high = lowered<4>(at);
      const auto mantissa = halved<15>(entry(table_, high) * entry(table_ + 32, masked<15>(at)));
      const auto term = mantissa * entry(table_ + 16, high);
      const auto short_term = halved<8>(term);
      return {short_term.ints(),
              recipe.form == SoftmaxForm::nibbles ? term.ints() : raised<8>(short_term).ints()};
    } else if constexpr (recipe.form == SoftmaxForm::octaves) {
      const auto position = within<0, softmax::last_octave>(measure<recipe.position>(distance));
      const auto octaves = halved<16>(position);
      const auto mantissa =
          plus<softmax::octave_offset>(interpolated<7>(table_, position - raised<16>(octaves)));
      const Ints term = Lanes::halve(raised<softmax::octave_lift>(mantissa).ints(), octaves.ints());
      if constexpr (recipe.log) return {measure<recipe.drop>(distance).ints(), term};
      return {term, term};
    } else if constexpr (recipe.form == SoftmaxForm::litert_int8) {
      const auto term = entry(reinterpret_cast<const std::int32_t*>(table_), distance);
      return {term.ints(), halved<12>(term).ints()};
    } else {
      const auto below =
          scaled<recipe.position.factor, Rounding::twice>(constant<Lanes, 0>() - distance);
      const auto position = within<INT16_MIN, INT16_MAX>(plus<INT16_MAX>(below));
      const Ints term = interpolated<7>(table_, position).ints();
      return {term, term};
    }
  }

  ARMQ_FOLDED Sum total(const In* from, const Flag* mask, Ints largest, Out* to) const {
    Sum sum = 0;
    for_each(mask, [&](auto lanes, auto only) ARMQ_FOLDED {
      const Terms terms = terms_at({only(Lanes::subtract(largest, take(lanes, from)))});
      const Ints summed = only(terms.summed);
      if constexpr (keeps_terms) put(lanes, to, summed);
      sum = Lanes::add_across(sum, summed);
    });
    return sum;
  }

  /// As `reference::SoftmaxTerms::result`.
  ARMQ_FOLDED static Ints result(Ints terms, FixedPoint factor) {
    using L = Lanes;
    if constexpr (recipe.log)
      return L::template halve<softmax::drop_bits>(L::subtract(L::all(-factor.multiplier), terms));
    else if constexpr (recipe.form == SoftmaxForm::litert_int16)
      return L::halve(L::multiply(terms, factor.multiplier >> 16), L::all(factor.shift - 16));
    else if constexpr (is_nibbles)  // Both have 16 bits.
      return L::template halve<recipe.gain.shift>(L::multiply(terms, factor.multiplier));
    else
      return scale_all(L{}, terms, factor,
                       {.twice = recipe.form == SoftmaxForm::litert_int8, .rectified = true});
  }

  ARMQ_FOLDED void finish(const In* from, const Flag* mask, Ints largest, Sum sum, Out* to) const {
    const reference::SoftmaxTerms entries{recipe, reinterpret_cast<const std::byte*>(table_)};
    const bool keeps_any = !has_mask || sum > 0;
    const FixedPoint factor =
        keeps_any ? softmax::row_factor(recipe.form, recipe, entries, sum) : FixedPoint{0, 32};
    const std::int32_t zero = keeps_any ? recipe.zero_point : recipe.masked_code;
    for_each(mask, [&]<class L>(L lanes, [[maybe_unused]] auto only) ARMQ_FOLDED {
      Ints terms;
      if constexpr (keeps_terms)
        terms = L::load(to);
      else
        terms = terms_at({only(L::subtract(largest, take(lanes, from)))}).scaled;
      if constexpr (has_mask && !keeps_terms) terms = only(terms);
      put(lanes, to, L::template saturate<Out>(L::add(result(terms, factor), zero)));
    });
  }

  const std::int16_t* table_;
};

}  // namespace armq::detail::compact
