#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "armq/core/dtype.hpp"
#include "armq/core/lean/algorithm.hpp"
#include "armq/core/lean/optional.hpp"
#include "armq/core/lean/type_list.hpp"
#include "armq/kernels/ops/chain/job.hpp"
#include "armq/kernels/ops/chain/reference.hpp"

namespace armq::detail {

namespace chain {

template <class Kind>
inline constexpr std::uint8_t kind_of = position_in<Kinds, Kind>;

struct KindInfo {
  std::uint8_t operation;  ///< The kind that this one is fused from, or itself.
  Index operand_count;
  DType in, out;  ///< Of the first operand, and of the result.
};

template <class Result, class... Operands>
constexpr KindInfo describe_kind(std::uint8_t operation, mp_list<Result, Operands...>) {
  using First = boost::mp11::mp_front<mp_list<Operands..., Int>>;
  return {operation, sizeof...(Operands), dtype_of<First>, dtype_of<Result>};
}

template <class... Kind>
constexpr auto describe_kinds(mp_list<Kind...>) {
  return InlineVector<KindInfo, sizeof...(Kind)>{
      describe_kind(kind_of<typename Traits<Kind>::Operation>, typename Traits<Kind>::Types{})...};
}

inline constexpr auto kind_table = describe_kinds(Kinds{});

constexpr LeanOptional<std::uint8_t> find_kind(std::uint8_t operation, DType in, DType out) {
  for (Index kind = 0; kind < kind_table.size(); ++kind) {
    const KindInfo& info = kind_table[kind];
    if (info.operation == operation && info.in == in && info.out == out)
      return static_cast<std::uint8_t>(kind);
  }
  return std::nullopt;
}

}  // namespace chain

/// Collects the instructions of a chain, and gives them registers and tiles. An instruction is
/// never changed: a better one is added beside it, and those that nothing needs in the end are
/// dropped.
class ChainAssembler {
 public:
  /// Names an input or the result of an instruction.
  using Id = std::uint8_t;

  /// All `strides` count elements, and none means dense. A tensor with gaps has two or more
  /// adjacent elements along its last axis.
  constexpr explicit ChainAssembler(const Shape& shape, const Shape& strides = {})
      : shape_(shape), strides_(strides.empty() ? dense_strides(shape) : strides) {}

  constexpr Index input_count() const { return inputs_.size(); }
  constexpr Index instruction_count() const { return instructions_.size(); }

  /// `element_bytes` is zero for a table.
  constexpr Id add_input(Index element_bytes, const Shape& shape, const Shape& strides = {}) {
    Input input{element_bytes, Shape::filled(shape_.size(), 0)};
    const Index missing = shape_.size() - shape.size();
    for (Index axis = shape.size() - 1, stride = element_bytes; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      ARMQ_ASSERT(axis + missing >= 0 && shape[axis] == shape_[axis + missing]);
      input.strides[axis + missing] = strides.empty() ? stride : strides[axis] * element_bytes;
      stride *= shape[axis];
    }
    inputs_.push_back(input);
    return static_cast<Id>(inputs_.size() - 1);
  }

  /// Where the first operand was only widened, a fused kind reads its source instead.
  constexpr Id add(Instruction next) {
    const chain::KindInfo& info = chain::kind_table[next.kind];
    if (const Instruction* move = widening(next.operands[0]); move && info.in == DType::int32)
      if (const auto fused =
              chain::find_kind(info.operation, chain::kind_table[move->kind].in, info.out)) {
        next.kind = *fused;
        next.operands[0] = move->operands[0];
      }
    instructions_.push_back(next);
    return static_cast<Id>(ChainJob::first_register + instructions_.size() - 1);
  }

  /// From a type of 8 or 16 bits to int32.
  constexpr Id widen(Id narrow, DType from) {
    return add({*chain::find_kind(chain::kind_of<chain::Move>, from, DType::int32), {narrow}});
  }

  /// From int32 to a type of 8 or 16 bits that holds the value.
  constexpr Id narrow(Id wide, DType to) {
    if (is_widened_from(wide, to)) return producer(wide)->operands[0];
    if (const Instruction* source = producer(wide)) {
      const chain::KindInfo& info = chain::kind_table[source->kind];
      if (const auto fused = chain::find_kind(info.operation, info.in, to)) {
        Instruction narrowing = *source;
        narrowing.kind = *fused;
        return add(narrowing);
      }
    }
    return add({*chain::find_kind(chain::kind_of<chain::Move>, DType::int32, to), {wide}});
  }

  /// Null for an input.
  constexpr const Instruction* producer(Id id) const {
    return id < ChainJob::first_register ? nullptr : &instructions_[id - ChainJob::first_register];
  }

  constexpr bool is_widened_from(Id id, DType from) const {
    const Instruction* move = widening(id);
    return move && chain::kind_table[move->kind].in == from;
  }

  /// `result` is that of an instruction.
  template <class Kinds = chain::Kinds>
  constexpr ChainJob assemble(Id result) const {
    ChainJob job{.input_count = inputs_.size(), .plain_loops = reference::instruction_loops<Kinds>};
    allocate_registers(job, result);

    Index widest = 1;
    for (const Input& input : inputs_) widest = std::max(widest, input.element_bytes);
    for (Index i = 0; i < job.instruction_count; ++i)
      widest = std::max(widest, size_of(chain::kind_table[job.instructions[i].kind].out));
    const Index room = ChainJob::scratch_bytes / (job.register_count + job.input_count + 1);
    const Index capacity =
        std::min(room, ChainJob::largest_register) / widest / job.granule * job.granule;
    ARMQ_ASSERT(capacity > 0);
    job.register_bytes = capacity * widest;
    lay_out(job, size_of(chain::kind_table[producer(result)->kind].out), capacity);
    return job;
  }

 private:
  struct Input {
    Index element_bytes = 0;
    Shape strides;
  };
  using Inputs = InlineVector<Input, ChainJob::max_inputs + 1>;

  constexpr const Instruction* widening(Id id) const {
    const Instruction* source = producer(id);
    if (!source) return nullptr;
    const chain::KindInfo& info = chain::kind_table[source->kind];
    return info.operation == chain::kind_of<chain::Move> && size_of(info.in) < 4 ? source : nullptr;
  }

  constexpr void allocate_registers(ChainJob& job, Id result) const {
    Id last_use[ChainJob::max_slots] = {};
    last_use[result] = result;
    for (Id id = result; id >= job.first_register; --id) {
      if (last_use[id] == 0) continue;
      const Instruction& user = *producer(id);
      for (Index i = 0; i < chain::kind_table[user.kind].operand_count; ++i)
        last_use[user.operands[i]] = std::max(last_use[user.operands[i]], id);
    }

    Id slot_of[ChainJob::max_slots] = {}, busy_until[ChainJob::max_slots] = {};
    for (Id id = 0; id < job.max_inputs; ++id) slot_of[id] = id;
    for (Id id = job.first_register; id <= result; ++id) {
      if (last_use[id] == 0) continue;
      auto slot = static_cast<Id>(id == result ? job.output_slot : job.first_register);
      while (busy_until[slot] >= id) ++slot;
      busy_until[slot] = last_use[id];
      job.register_count = std::max(job.register_count, slot - job.output_slot);
      Instruction& placed = job.instructions[job.instruction_count++] = *producer(id);
      for (Id& operand : placed.operands) operand = slot_of[operand];
      placed.result = slot_of[id] = slot;
    }
  }

  /// Drops axes of one element and merges neighbours that every tensor walks as one.
  static constexpr void coalesce(Shape& shape, Inputs& tensors) {
    const auto erase = [&](Index axis) {
      shape.erase(axis);
      for (Input& tensor : tensors) tensor.strides.erase(axis);
    };
    for (Index axis = shape.size() - 1; axis >= 0; --axis)
      if (shape[axis] == 1) erase(axis);
    for (Index axis = shape.size() - 1; axis > 0; --axis) {
      const auto continues = [&](const Input& tensor) {
        return tensor.strides[axis - 1] == tensor.strides[axis] * shape[axis];
      };
      if (!holds_for_all(tensors, continues)) continue;
      shape[axis] *= shape[axis - 1];
      erase(axis - 1);
    }
    while (shape.size() < 2) {
      shape.insert(0, 1);
      for (Input& tensor : tensors) tensor.strides.insert(0, 0);
    }
  }

  /// As many rows as fit, but fewer if that makes whole vectors, which need no staging.
  static constexpr Index rows_in_tile(Index rows, Index columns, Index capacity) {
    const Index fit = std::max<Index>(capacity / columns, 1);
    if (rows <= fit) return rows;
    for (Index granule = ChainJob::granule;; granule /= 2)
      if (const Index unit = granule / std::gcd(granule, columns); unit <= fit)
        return fit - fit % unit;
  }

  constexpr void lay_out(ChainJob& job, Index output_bytes, Index capacity) const {
    Shape shape = shape_;
    Inputs tensors = inputs_;
    tensors.push_back({output_bytes, strides_});
    for (Index& stride : tensors.back().strides) stride *= output_bytes;
    coalesce(shape, tensors);

    job.rank = shape.size();
    job.rows = shape[job.rank - 2];
    job.columns = shape.back();
    job.tile_rows = rows_in_tile(job.rows, job.columns, capacity);
    job.tile_columns = std::min(job.columns, capacity);
    const Shape tile = Shape::filled(job.rank, 1)
                           .with(job.rank - 2, job.tile_rows)
                           .with(job.rank - 1, job.tile_columns);
    for (Index axis = 0; axis < job.rank; ++axis)
      job.tiles[axis] = ceil_div(shape[axis], tile[axis]);
    for (Index i = 0; i < tensors.size(); ++i) {
      const auto& [element_bytes, strides] = tensors[i];
      ChainJob::Layout& layout = i < job.input_count ? job.inputs[i] : job.output;
      layout = {element_bytes, strides.back(), strides[job.rank - 2]};
      for (Index axis = 0; axis < job.rank; ++axis)
        layout.tile_strides[axis] = strides[axis] * tile[axis];
    }
  }

  Shape shape_, strides_;
  Inputs inputs_;
  InlineVector<Instruction, ChainJob::max_instructions> instructions_;
};

}  // namespace armq::detail
