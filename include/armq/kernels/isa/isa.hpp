#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "armq/core/inline_vector.hpp"

namespace armq {

/// The instruction sets that kernels are written for. Within a family, later ones are faster.
enum class Isa : std::uint8_t {
  reference,  ///< The plain loops that define every result.
  portable,
  avx2,
  avxvnni,
  avx512vnni,
  neon,
  dotprod,
  i8mm,
  helium,
  sme2,  ///< It follows `i8mm`, but stored models hold the number of `helium`.
};

namespace detail {

/// The sums that a kernel keeps in registers: `rows` pixels of `vectors` vectors of channels.
struct Tile {
  Index rows = 1;
  Index vectors = 1;
};

/// All that planning and packing know of an instruction set. It is the same on every host.
struct IsaDescription {
  std::string_view name;
  Index lanes = 0;  ///< 32-bit lanes in a vector. Zero: it has only compact kernels.
  Tile tile = {};
  bool has_quad_dot = false;  ///< One instruction sums four products of bytes in each lane.
  bool signed_quads = false;  ///< The quad dot takes its inputs signed, as well as its weights.
  bool picks_quads = false;   ///< It has one that saturates, and the tile of picked_tile.hpp.
  Index matrix_side = 1;      ///< A dense tile takes quads for so many pixels and steps at once.
  bool has_outer_products = false;  ///< Large dense layers may go to a matrix unit.

  /// Rough costs in cycles, for choosing between algorithms.
  double multiply_cycles = 0.5;  ///< A vector of floats, pairs or quads, multiplied and added.
  double simple_cycles = 0.3;    ///< A vector sum, shift or shuffle.
  double pair_cost = 1;          ///< How many times `multiply_cycles` a vector of pairs takes.
};

// clang-format off
inline constexpr IsaDescription isa_descriptions[] = {
    {.name = "reference", .lanes = 1},
    {.name = "portable", .lanes = 4, .tile = {.rows = 6, .vectors = 2}},
    {.name = "avx2", .lanes = 8, .tile = {.rows = 6, .vectors = 2}, .picks_quads = true},
    {.name = "avxvnni", .lanes = 8, .tile = {.rows = 6, .vectors = 2}, .has_quad_dot = true},
    {.name = "avx512vnni", .lanes = 16, .tile = {.rows = 6, .vectors = 4}, .has_quad_dot = true},
    {.name = "neon", .lanes = 4, .tile = {.rows = 6, .vectors = 4},
     .simple_cycles = 0.5, .pair_cost = 4},
    {.name = "dotprod", .lanes = 4, .tile = {.rows = 6, .vectors = 4},
     .has_quad_dot = true, .signed_quads = true, .simple_cycles = 0.5, .pair_cost = 4},
    {.name = "i8mm", .lanes = 4, .tile = {.rows = 6, .vectors = 4},
     .has_quad_dot = true, .signed_quads = true, .matrix_side = 2,
     .simple_cycles = 0.5, .pair_cost = 4},
    {.name = "helium"},
    {.name = "sme2", .lanes = 4, .tile = {.rows = 6, .vectors = 4},
     .has_quad_dot = true, .signed_quads = true, .matrix_side = 2, .has_outer_products = true,
     .simple_cycles = 0.5, .pair_cost = 4},
};
// clang-format on

inline constexpr Isa all_isas[] = {Isa::reference,  Isa::portable, Isa::avx2,    Isa::avxvnni,
                                   Isa::avx512vnni, Isa::neon,     Isa::dotprod, Isa::i8mm,
                                   Isa::sme2,       Isa::helium};

constexpr const IsaDescription& describe(Isa isa) {
  return isa_descriptions[static_cast<int>(isa)];
}

constexpr bool has_kernels(Isa isa) { return describe(isa).lanes != 0; }

constexpr std::optional<Isa> isa_named(std::string_view name) {
  for (const Isa isa : all_isas)
    if (describe(isa).name == name) return isa;
  return std::nullopt;
}

}  // namespace detail

constexpr std::string_view name_of(Isa isa) { return detail::describe(isa).name; }

}  // namespace armq
