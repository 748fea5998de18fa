#pragma once

// What the source file behind a C header calls. Emitted files name all that is public here.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "armq/firmware/c_status.hpp"
#include "armq/firmware/model.hpp"

namespace armq {

/// What a hook is told of an input or a step. Without a `file`, there is no whole tensor.
struct StoredLayer {
  const char* name;
  const char* file = nullptr;
  const char* header = nullptr;
  std::size_t header_bytes = 0;
  Index offset = 0;
  std::size_t bytes = 0;
};

/// A stored model on memory that is only known at run time. `Interface` adds to what is stored a
/// `stamp`, the `most_part_tensors`, and the header's types `Context`, `Tensor`, `Call` and
/// `Layer`.
template <class Interface>
class CModel {
  using Model = StaticModel<Interface>;
  using Context = typename Interface::Context;
  using Memory = typename Model::Memory;
  using Status = detail::firmware::CStatus;
  using Stamp = detail::firmware::Stamp;

 public:
  /// Null if the arena cannot hold the model.
  template <class T>
  static T* tensor(const Context* context, Index offset) {
    if (check_arena(context) != Status::ok) return nullptr;
    return reinterpret_cast<T*>(memory_of(context).arena + offset);
  }

  static int reset(const Context* context) {
    const Status status = check_memory(context);
    if (status == Status::ok) restart(memory_of(context));
    return static_cast<int>(status);
  }

  static int run(const Context* context) { return static_cast<int>(check_and_run(context)); }

  [[deprecated(ARMQ_HELIUM_IS_HIDDEN)]] static int run(const Context* context)
    requires(detail::compact::soft_floats_hide_helium<Model::isa>)
  {
    return static_cast<int>(check_and_run(context));
  }

  using Hook = void (*)(void* user, const typename Interface::Layer* layer);

  /// There is one of `layers` for each input, and then one for each step.
  static int run_with_hook(const Context* context, Hook hook, const StoredLayer* layers) {
    if (const Status status = check_run(context); status != Status::ok || hook == nullptr)
      return static_cast<int>(status == Status::ok ? Status::no_callback : status);
    const Watched memory{memory_of(context), hook, context->user, layers + Model::inputs.size()};
    for (; layers != memory.steps; ++layers) memory.tell(-1, *layers);
    return static_cast<int>(advance(context, memory, rows_of(context)));
  }

  /// The `bytes` of a `Test` are the inputs and then the outputs of each of its `samples`, at
  /// multiples of 4. A float may be off by as much as `tolerances` has for its output.
  template <class Test>
  static int self_test(const Context* context) {
    Status status = check_memory(context);
    if (status == Status::ok && lacks_run_part(context)) status = Status::no_callback;
    if (status != Status::ok) return static_cast<int>(status);
    const Memory memory = memory_of(context);
    restart(memory);
    const auto* next = reinterpret_cast<const std::byte*>(Test::bytes);
    for (Index sample = 0; sample < Test::samples && status == Status::ok; ++sample) {
      const std::byte* first = next;
      for (const Extent& input : extents<Model::inputs>) {
        if (!takes_rows || next != first)
          detail::reference::copy_bytes(memory.arena + input.offset, next, input.bytes);
        next += detail::round_up(input.bytes, 4);
      }
      status = advance(context, memory, {read_stored_row, &first});
      const float* tolerance = Test::tolerances;
      for (const Extent& output : extents<Model::outputs>) {
        if (status == Status::ok && !matches(output, memory.arena, next, *tolerance++))
          status = Status::wrong_result;
        next += detail::round_up(output.bytes, 4);
      }
    }
    restart(memory);
    return static_cast<int>(status);
  }

 private:
  static constexpr bool has_state = Model::state_bytes != 0;
  static constexpr bool takes_rows = Model::input_rows != 0;
  static constexpr auto arena_bytes = static_cast<std::size_t>(Model::arena_bytes);
  static constexpr auto state_bytes = static_cast<std::size_t>(Model::state_bytes) + sizeof(Stamp);

  struct Rows {
    bool (*read)(void* user, std::size_t row, void* to, std::size_t bytes);
    void* user;

    bool operator()(const RowCall& call) const {
      return read(user, static_cast<std::size_t>(call.row), call.bytes.data(), call.bytes.size());
    }
  };

  static Rows rows_of(const Context* context) { return {context->read_row, context->user}; }

  static bool read_stored_row(void* first, std::size_t row, void* to, std::size_t bytes) {
    const std::byte* const from = *static_cast<const std::byte**>(first) + row * bytes;
    detail::reference::copy_bytes(static_cast<std::byte*>(to), from, static_cast<Index>(bytes));
    return true;
  }

  static std::uintptr_t number_of(const void* at) { return reinterpret_cast<std::uintptr_t>(at); }
  static bool is_aligned(const void* at) { return number_of(at) % detail::compact::alignment == 0; }

  static Memory memory_of(const Context* context) {
    return {static_cast<std::byte*>(context->arena), static_cast<std::byte*>(context->state)};
  }

  static Status check_arena(const Context* context) {
    if (context == nullptr || context->arena == nullptr || context->arena_bytes < arena_bytes)
      return Status::arena_too_small;
    return is_aligned(context->arena) ? Status::ok : Status::misaligned;
  }

  static Status check_memory(const Context* context) {
    if (const Status status = check_arena(context); !has_state || status != Status::ok)
      return status;
    if (context->state == nullptr || context->state_bytes < state_bytes)
      return Status::state_too_small;
    if (!is_aligned(context->state)) return Status::misaligned;
    const std::uintptr_t arena = number_of(context->arena), state = number_of(context->state);
    return state < arena + arena_bytes && arena < state + state_bytes ? Status::overlap
                                                                      : Status::ok;
  }

  static Status check_run(const Context* context) {
    if (const Status status = check_memory(context); status != Status::ok) return status;
    if (has_state &&
        detail::reference::read<Stamp>(stamp_in(memory_of(context)), 0) != Interface::stamp)
      return Status::not_reset;
    const bool lacks_read_row = takes_rows && context->read_row == nullptr;
    return lacks_run_part(context) || lacks_read_row ? Status::no_callback : Status::ok;
  }

  static bool lacks_run_part(const Context* context) {
    return Model::part_count != 0 && context->run_part == nullptr;
  }

  static std::byte* stamp_in(Memory memory) { return memory.state + Model::state_bytes; }

  static void restart(Memory memory) {
    Model::template run_steps<Model::first_reset>(
        memory, std::make_index_sequence<Model::summary.resets>{});
    if (has_state) detail::reference::write(stamp_in(memory), 0, Interface::stamp);
  }

  static Status check_and_run(const Context* context) {
    const Status status = check_run(context);
    return status == Status::ok ? advance(context, memory_of(context), rows_of(context)) : status;
  }

  static Status advance(const Context* context, auto memory, [[maybe_unused]] Rows rows) {
    const auto run_part = [context](const PartCall& call) { return call_part(*context, call); };
    bool has_input = true;
    if constexpr (takes_rows)
      has_input = Model::template run_bands<Model::first_step>(memory, rows);
    if (has_input && Model::template run_steps<Model::first_step>(
                         memory, std::make_index_sequence<Model::summary.steps>{}, run_part))
      return Status::ok;
    // Some variables have their new values, and others not.
    if (has_state) detail::reference::write(stamp_in(memory), 0, Stamp{0});
    return Status::run_failed;
  }

  static bool call_part(const Context& context, const PartCall& call) {
    typename Interface::Tensor tensors[Interface::most_part_tensors + 1] = {};
    auto* next = tensors;
    for (const std::span<const std::byte> input : call.inputs)
      *next++ = {const_cast<std::byte*>(input.data()), input.size()};
    for (const std::span<std::byte> output : call.outputs) *next++ = {output.data(), output.size()};
    const typename Interface::Call in_c{
        static_cast<int>(call.part), tensors,
        call.inputs.size(),          tensors + call.inputs.size(),
        call.outputs.size(),         {call.scratch.data(), call.scratch.size()}};
    return context.run_part(context.user, &in_c);
  }

  struct Watched : Memory {
    Hook hook;
    void* user;
    const StoredLayer* steps;

    ARMQ_FOLDED std::size_t after(std::size_t step, std::size_t next) const {
      if (next != SIZE_MAX) tell(static_cast<int>(step), steps[step]);
      return next;
    }

    [[gnu::noinline]] void tell(int index, const StoredLayer& stored) const {
      const auto& [name, file, header, header_bytes, offset, bytes] = stored;
      const std::byte* const data = file == nullptr ? nullptr
                                    : offset < Model::arena_bytes
                                        ? this->arena + offset
                                        : this->state + (offset - Model::arena_bytes);
      const typename Interface::Layer layer{index, name, file, header, header_bytes, data, bytes};
      hook(user, &layer);
    }
  };

  struct Extent {
    Index offset, bytes;
    bool has_floats;
  };

  template <const auto& Ports>
  static constexpr auto extents = [] {
    std::array<Extent, Ports.size()> found{};
    for (std::size_t i = 0; i != found.size(); ++i)
      found[i] = {Ports[i].offset, element_count(Ports[i].shape) * size_of(Ports[i].dtype),
                  Ports[i].dtype == DType::float32};
    return found;
  }();

  static constexpr bool gives_floats = [] {
    bool any = false;
    for (const StaticPort& port : Model::outputs) any |= port.dtype == DType::float32;
    return any;
  }();

  static bool matches(const Extent& output, const std::byte* arena, const std::byte* wanted,
                      float tolerance) {
    const std::byte* const found = arena + output.offset;
    for (Index at = 0; at < output.bytes; ++at) {
      if (found[at] == wanted[at]) continue;
      if (!gives_floats || !output.has_floats) return false;
      const auto ours = detail::reference::read<float>(found, at / 4);
      const auto theirs = detail::reference::read<float>(wanted, at / 4);
      const bool both_nan = ours != ours && theirs != theirs;
      if (!both_nan && !(ours - theirs <= tolerance && theirs - ours <= tolerance)) return false;
    }
    return true;
  }
};

}  // namespace armq
