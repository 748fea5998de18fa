#pragma once

#include <cstddef>
#include <cstdint>

#include "armq/core/fixed_point.hpp"
#include "armq/core/function.hpp"
#include "armq/core/quantization.hpp"
#include "armq/core/shape.hpp"
#include "armq/kernels/ops/job.hpp"

namespace armq::detail {

/// The constants of an instruction. Each operation in operations.hpp reads only a few.
struct Immediates {
  FixedPoint factor = {};
  std::int32_t input_zero_point = 0;
  std::int32_t output_zero_point = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;
  float alpha = 0;
  float beta = 0;
  Function function = {};
  Rounding rounding = {};
  QuantizeRule rule = {};
  bool ignore_nan = false;
  bool reproducible = false;  ///< Floats get the same bits on every instruction set.
  std::int32_t weights[2] = {};
  std::int64_t offset = 0;
};

/// An operation on a tile of elements. Operands and results are slots of its chain.
struct Instruction {
  std::uint8_t kind = 0;  ///< A position in `chain::Kinds`.
  std::uint8_t operands[3] = {};
  std::uint8_t result = 0;
  Immediates arguments = {};
};

/// Does an instruction on `count` adjacent elements of each slot.
using InstructionLoop = void (*)(const Instruction& instruction, const std::byte* const* slots,
                                 std::byte* result, Index count);

/// Element-wise operators that run as one pass over memory, a tile at a time, with what lies
/// between them in the first-level cache. Make one with `ChainBuilder`. An item is a tile: several
/// whole rows of the output, or part of one. The output may be an input that lies as it does.
struct ChainJob {
  static constexpr Index max_inputs = 12;
  static constexpr Index max_instructions = 48;

  /// The slots are the inputs, the output, and then the registers, which hold a tile each.
  static constexpr Index output_slot = max_inputs;
  static constexpr Index first_register = output_slot + 1;
  static constexpr Index max_slots = first_register + max_instructions;

  /// A tile of each register, input and output fits in this much of the stack, even when rounded
  /// up to a multiple of `granule` elements.
  static constexpr Index scratch_bytes = 24 * 1024;
  static constexpr Index granule = 64;
  /// In bytes. Larger tiles would save little more, and crowd the cache.
  static constexpr Index largest_register = 2048;

  /// Where the tiles of a tensor lie. A stride is in bytes, and zero where it is broadcast.
  struct Layout {
    Index element_bytes = 0;  ///< Zero for a table, which instructions take whole.
    Index column_stride = 0;
    Index row_stride = 0;
    Index tile_strides[max_rank] = {};
  };

  Index rank = 0;  ///< At least 2, after merging axes. The last two are rows and columns.
  Index tiles[max_rank] = {};
  Index rows = 1, tile_rows = 1;
  Index columns = 1, tile_columns = 1;

  Index input_count = 0;
  Layout inputs[max_inputs] = {};
  Layout output = {};

  Index instruction_count = 0;
  Instruction instructions[max_instructions] = {};
  Index register_count = 0;
  Index register_bytes = 0;

  /// `reference::instruction_loops`, for the instructions that have no vector form. Kernels may not
  /// name it, as it would be compiled for their instruction set.
  const InstructionLoop* plain_loops = nullptr;

  constexpr Index items() const {
    Index count = 1;
    for (Index axis = 0; axis < rank; ++axis) count *= tiles[axis];
    return count;
  }

  ARMQ_SHARED Index rows_of(const Odometer<max_rank>& tile) const {
    return Block::at(tile[rank - 2], rows, tile_rows).count;
  }

  ARMQ_SHARED Index columns_of(const Odometer<max_rank>& tile) const {
    return Block::at(tile[rank - 1], columns, tile_columns).count;
  }
};

constexpr void make_reproducible(ChainJob& job) {
  for (Instruction& instruction : job.instructions) instruction.arguments.reproducible = true;
}

}  // namespace armq::detail
