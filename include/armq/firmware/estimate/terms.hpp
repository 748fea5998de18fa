#pragma once

// The things that the estimate counts, and the instructions that each takes.
// scripts/measure/firmware_costs.py fits the numbers to QEMU's counts, and writes them here.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "armq/core/rounding.hpp"
#include "armq/core/shape.hpp"
#include "armq/kernels/isa/isa.hpp"

namespace armq::detail::firmware {

struct TermCost {
  std::string_view name;
  double helium, portable;
};

// clang-format off
inline constexpr TermCost term_costs[] = {
    {"step", 15, 15},
    {"bands", 0.8, 0.7},
    {"conv", 100, 100},
    {"conv_pixel", 45, 45},
    {"conv_block", 8, 14},
    {"conv_block_wide", 50, 55},
    {"conv_products", 10, 23},
    {"conv_products_int16", 10, 24},
    {"conv_nibbles", 4, 7},
    {"conv_pixel_float", 70, 40},
    {"conv_block_float", 6, 14},
    {"conv_products_float", 2.7, 12},
    {"conv_offset_input", 4, 4},
    {"conv_offset_output", 4, 4},
    {"patch", 40, 40},
    {"patch_run", 12, 30},
    {"patch_vector", 3, 10},
    {"patch_byte", 0, 4},
    {"patch_border", 40, 60},
    {"depthwise_pixel", 70, 70},
    {"depthwise_border", 40, 40},
    {"depthwise_border_tap", 8, 8},
    {"depthwise_block", 12, 20},
    {"depthwise_products", 9, 11},
    {"depthwise_block_float", 20, 40},
    {"depthwise_products_float", 6, 30},
    {"finish_vector", 11, 14},
    {"finish_ragged", 20, 0},
    {"finish_clamp", 0.5, 3},
    {"finish_raise", 3, 3},
    {"finish_sign", 2, 2},
    {"finish_wide", 40, 40},
    {"finish_sum", 3, 3},
    {"finish_float", 7, 10},
    {"finish_table", 5, 5},
    {"residual_vector", 24, 40},
    {"residual_element", 50, 70},
    {"chain_row", 4, 4},
    {"chain_stream", 1, 1.3},
    {"move", 0.1, 0.1},
    {"lanes_link", 1.3, 1.3},
    {"lanes_look", 1.5, 2},
    {"lanes_interpolate", 9, 9},
    {"lanes_scale", 3, 5},
    {"lanes_rescale", 5, 8},
    {"scalar_link", 2, 2},
    {"scalar_rescale", 15, 15},
    {"float_link", 2, 2},
    {"function", 50, 50},
    {"quantize", 60, 600},
    {"dequantize", 20, 200},
    {"pool_pixel", 50, 50},
    {"pool_row", 8, 8},
    {"pool_tap", 4, 4},
    {"float_extreme", 12, 12},
    {"float_reduction", 30, 30},
    {"float_term", 5, 5},
    {"reduce_result", 6, 6},
    {"reduce_term", 2.5, 2.5},
    {"argmax_term", 7, 7},
    {"matmul_float", 2.7, 4},
    {"matmul_sum", 4, 8},
    {"matmul_products", 2.7, 7},
    {"packed_weight", 5, 5},
    {"packed_product", 2, 2},
    {"softmax_row", 150, 150},
    {"softmax_int8", 45, 50},
    {"softmax_int16", 45, 50},
    {"softmax_float_row", 60, 60},
    {"softmax_float", 70, 70},
    {"norm_set", 300, 300},
    {"norm_codes", 20, 25},
    {"norm_float", 20, 20},
    {"copy_element", 1.5, 6},
    {"copy_run", 5, 25},
    {"copy_vector", 3, 10},
    {"copy_byte", 4, 4},
    {"fill_vector", 2, 6},
    {"ring_row", 40, 40},
    {"ring_word", 3, 3},
    {"index", 8, 8},
    {"resize_pixel", 15, 25},
    {"blend_pixel", 45, 45},
    {"blend_vector", 12, 12},
    {"blend_float", 40, 40},
    {"guard_element", 10, 10},
    {"routine_work", 10, 10},
    {"pack_byte", 20, 20},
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

constexpr Index lanes_of(Isa isa) { return isa == Isa::helium ? 4 : 1; }
constexpr Index vectors_in(Index count, Isa isa) { return ceil_div(count, lanes_of(isa)); }

/// The product of extents, which need not fit in an `Index`.
template <class... Extents>
constexpr double times(Extents... extents) {
  return (1.0 * ... * static_cast<double>(extents));
}

}  // namespace armq::detail::firmware
