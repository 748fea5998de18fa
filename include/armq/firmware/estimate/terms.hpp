#pragma once

// The things that the estimate counts, and the instructions that each takes.
// scripts/measure/firmware_costs.py fits the numbers to QEMU's counts, and writes them here.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "armq/core/rounding.hpp"
#include "armq/kernels/isa/isa.hpp"

namespace armq::detail::firmware {

struct TermCost {
  std::string_view name;
  double helium, portable;
};

// clang-format off
inline constexpr TermCost term_costs[] = {
    {"bands", 0.8, 0.7},
    {"step", 20, 20},
    {"conv", 100, 100},
    {"conv_pixel", 40, 40},
    {"conv_block", 8, 14},
    {"conv_products", 10, 23},
    {"conv_products_int16", 10, 24},
    {"conv_products_float", 12, 12},
    {"conv_offset_input", 4, 4},
    {"patch", 40, 40},
    {"patch_row", 15, 30},
    {"patch_byte", 0.2, 0.7},
    {"depthwise_pixel", 70, 70},
    {"depthwise_border_tap", 10, 10},
    {"depthwise_block", 12, 20},
    {"depthwise_products", 9, 11},
    {"depthwise_products_float", 30, 30},
    {"finish_lanes", 2.8, 14},
    {"finish_sign", 0.5, 2},
    {"finish_scalar", 40, 40},
    {"finish_plain", 5, 5},
    {"finish_residual", 6, 35},
    {"finish_table", 5, 5},
    {"chain_element", 1, 4},
    {"chain_link", 0.7, 3},
    {"chain_function", 60, 60},
    {"pool_output", 6, 25},
    {"pool_tap", 1.2, 5},
    {"product", 5, 5},
    {"packed_product", 7, 7},
    {"reduce_element", 1.5, 5},
    {"resize_element", 10, 30},
    {"softmax_element", 100, 100},
    {"norm_element", 10, 30},
    {"copy_run", 12, 25},
    {"copy_byte", 0.2, 0.7},
    {"other_element", 8, 8},
};
// clang-format on

/// A position in `term_costs`, given by name. A wrong name does not compile.
struct Term {
  std::size_t position = 0;

  consteval Term(const char* name) {
    while (term_costs[position].name != name) ++position;
  }
};

/// How often a step does each thing.
class Tally {
 public:
  constexpr void add(Term term, double count) { counts_[term.position] += math::unfused(count); }

  constexpr void repeat(double times) {
    for (double& count : counts_) count *= times;
  }

  constexpr std::int64_t instructions(Isa isa) const {
    double sum = 0;
    for (std::size_t i = 0; i < counts_.size(); ++i)
      sum += math::unfused(counts_[i] *
                           (isa == Isa::helium ? term_costs[i].helium : term_costs[i].portable));
    return math::saturate(math::round_even(sum), 0, most_instructions);
  }

  /// Calls `visit(name, count)` for each term that occurs.
  template <class Visitor>
  constexpr void for_each(const Visitor& visit) const {
    for (std::size_t i = 0; i < counts_.size(); ++i)
      if (counts_[i] != 0) visit(term_costs[i].name, counts_[i]);
  }

  static constexpr std::int64_t most_instructions = std::int64_t{1} << 60;

 private:
  std::array<double, std::size(term_costs)> counts_{};
};

/// The product of extents, which need not fit in an `Index`.
template <class... Extents>
constexpr double times(Extents... extents) {
  return (1.0 * ... * static_cast<double>(extents));
}

}  // namespace armq::detail::firmware
