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

  /// Rough costs in cycles, for choosing between algorithms.
  double multiply_cycles = 1;  ///< A vector of floats, pairs or quads, multiplied and added.
  double simple_cycles = 1;    ///< A vector sum, shift or shuffle.

  bool signed_quads = false;  ///< The quad dot takes its inputs signed, as well as its weights.
  double pair_cost = 1;       ///< How many times `multiply_cycles` a vector of pairs takes.
};

inline constexpr IsaDescription isa_descriptions[] = {
    {"reference", 1},
    {"portable", 4, {6, 2}, false, 0.5, 0.3},
    {"avx2", 8, {6, 2}, false, 0.5, 0.3},
    {"avxvnni", 8, {6, 2}, true, 0.5, 0.3},
    {"avx512vnni", 16, {6, 4}, true, 0.5, 0.3},
    {"neon", 4, {6, 4}, false, 0.5, 0.5, true, 4},
    {"dotprod", 4, {6, 4}, true, 0.5, 0.5, true, 4},
    {"i8mm", 4, {6, 4}, true, 0.5, 0.5, true, 4},
    {"helium"},
};

inline constexpr Isa all_isas[] = {Isa::reference, Isa::portable,   Isa::avx2,
                                   Isa::avxvnni,   Isa::avx512vnni, Isa::neon,
                                   Isa::dotprod,   Isa::i8mm,       Isa::helium};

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
