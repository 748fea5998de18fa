#pragma once

// Models that the compiler knows. This needs nothing but the standard library's headers.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "armq/firmware/bands.hpp"
#include "armq/firmware/part_call.hpp"
#include "armq/firmware/steps.hpp"

#define ARMQ_HELIUM_IS_HIDDEN                                                                 \
  "this model is for Helium, which needs -mfloat-abi=hard or -mfloat-abi=softfp; without it " \
  "the slower DSP kernels run"

namespace armq {

/// Memory for any model that needs at most this much. Models that run in turn may share one.
template <Index Bytes>
struct StaticArena {
  alignas(detail::compact::alignment) std::byte bytes[static_cast<std::size_t>(Bytes)];
};

template <class Interface>
class CModel;

/// A planned model as a type. `armq emit` and `CompiledModel` make the `Stored` that it reads.
template <class Stored>
class StaticModel {
  static_assert(Stored::format <= detail::firmware::newest_format,
                "a later release of armq wrote this model; use that release's headers");

  static constexpr auto summary =
      detail::firmware::read_record<detail::firmware::record::Summary>(Stored::program);
  static constexpr std::size_t first_output = 1 + summary.inputs;
  static constexpr std::size_t first_reset = first_output + summary.outputs;
  static constexpr std::size_t first_step = first_reset + summary.resets;

  static constexpr auto records = [] {
    std::array<const std::int64_t*, first_step + summary.steps> found{Stored::program};
    for (std::size_t i = 1; i < found.size(); ++i) found[i] = found[i - 1] + *found[i - 1];
    return found;
  }();

  static constexpr std::size_t start_of(std::size_t record) {
    return static_cast<std::size_t>(records[record] - Stored::program);
  }

  static constexpr auto first_chain =
      detail::firmware::bands_at(records[summary.steps == 0 ? 0 : first_step]);

  static constexpr StaticPort port_at(std::size_t at) {
    using namespace detail::firmware;
    return load<StaticPort>(read_record<record::Port>(records[at]));
  }

  template <std::size_t First, std::size_t Count>
  static constexpr auto ports = [] {
    std::array<StaticPort, Count> found{};
    for (std::size_t i = 0; i != Count; ++i) found[i] = port_at(First + i);
    return found;
  }();

 public:
  static constexpr Isa isa = static_cast<Isa>(summary.isa);
  /// Exact, with inputs, outputs and scratch memory.
  static constexpr Index arena_bytes{summary.arena_bytes};
  /// What a `Stream` holds.
  static constexpr Index state_bytes{detail::firmware::state_bytes_of(Stored::program)};
  /// With any, `run` also takes the function that runs them: `bool(const PartCall&)`.
  static constexpr Index part_count{detail::firmware::part_count_of(Stored::program)};
  /// With any, the first input is not in the arena, and `run` takes the function that gives each
  /// row of it, before any for the parts: `bool(const RowCall&)`.
  static constexpr Index input_rows{first_chain.input_rows};
  static constexpr Index input_row_bytes{first_chain.row_bytes};
  static constexpr auto inputs = ports<1, summary.inputs>;
  static constexpr auto outputs = ports<first_output, summary.outputs>;
  /// What `quantize` needs to make the codes that the model's framework would.
  static constexpr QuantizeRule quantize_rule = static_cast<QuantizeRule>(summary.quantize_rule);

  /// The variables, which last from run to run. They are apart from the arena, so other models and
  /// streams may use that between two runs. A new one starts from their initial values.
  class Stream {
   public:
    /// As the model's own `run`.
    template <Index Bytes, class... Device>
    bool run(StaticArena<Bytes>& arena, Device&&... run_part) {
      return advance(memory_of(arena), run_part...);
    }

    template <Index Bytes, class... Device>
      requires(detail::compact::soft_floats_hide_helium<isa>)
    [[deprecated(ARMQ_HELIUM_IS_HIDDEN)]] bool run(StaticArena<Bytes>& arena,
                                                   Device&&... run_part) {
      return advance(memory_of(arena), run_part...);
    }

    void reset() {
      static_assert(state_bytes != 0 || summary.resets == 0,
                    "this header keeps its variables in the arena; emit it again for a Stream");
      run_steps<first_reset>({nullptr, state_.data()}, std::make_index_sequence<summary.resets>{});
      has_started_ = true;
    }

   private:
    friend StaticModel;

    bool advance(std::byte* arena, auto&... run_part) {
      if (!has_started_) reset();
      return run_all({arena, state_.data()}, run_part...);
    }

    // All zeros, so that a static one needs no flash and no constructor.
    alignas(detail::compact::alignment)
        std::array<std::byte, static_cast<std::size_t>(state_bytes)> state_{};
    bool has_started_ = false;
  };

  struct ArenaWithStream : StaticArena<arena_bytes> {
    constexpr ArenaWithStream() : StaticArena<arena_bytes>{} {}

    Stream stream;
  };

  using Arena = std::conditional_t<state_bytes == 0, StaticArena<arena_bytes>, ArenaWithStream>;

  /// A span of the input's type and size. A run overwrites it.
  template <std::size_t Position = 0, Index Bytes>
  static auto input(StaticArena<Bytes>& arena) {
    static_assert(Position < inputs.size(), "the model has no such input");
    static_assert(Position != 0 || input_rows == 0, "run(arena, function) asks for this input");
    return view<Element<inputs[Position].dtype>, 1 + Position>(arena);
  }

  /// It is good until an input is written.
  template <std::size_t Position = 0, Index Bytes>
  static auto output(StaticArena<Bytes>& arena) {
    static_assert(Position < outputs.size(), "the model has no such output");
    return view<const Element<outputs[Position].dtype>, first_output + Position>(arena);
  }

  /// Starts again the stream that `run(arena)` continues.
  template <class AnyArena>
  static void reset(AnyArena& arena) {
    if constexpr (state_bytes == 0) {
      run_steps<first_reset>({memory_of(arena)}, std::make_index_sequence<summary.resets>{});
    } else {
      if constexpr (!std::is_base_of_v<Arena, AnyArena>) guest_.arena = memory_of(arena);
      stream_for(arena)->reset();
    }
  }

  /// False only if a function fails, a loop passes the limit on its trips, an index is out of
  /// range, an integer is divided by zero, or an int64 result needs more than 32 bits. Or if the
  /// model has state, and is given a second arena that is not its own `Arena`, which takes a
  /// `Stream` to tell apart.
  template <class AnyArena, class... Device>
  static bool run(AnyArena& arena, Device&&... run_part) {
    return run_in(arena, run_part...);
  }

  // Of all warnings, only this kind is shown at the caller's line, and so from a system header too.
  template <class AnyArena, class... Device>
    requires(detail::compact::soft_floats_hide_helium<isa>)
  [[deprecated(ARMQ_HELIUM_IS_HIDDEN)]] static bool run(AnyArena& arena, Device&&... run_part) {
    return run_in(arena, run_part...);
  }

 private:
  template <class Interface>
  friend class CModel;

  using Hooks = typename detail::compact::Native<isa>::type;
  using Buffers = detail::firmware::record::Buffers;

  struct Memory {
    std::byte* arena = nullptr;
    std::byte* state = nullptr;

    /// Passes on the step that is next. A derived class may look at the memory first.
    ARMQ_FOLDED static std::size_t after(std::size_t /*step*/, std::size_t next) { return next; }
  };

  /// The stream of a caller who names none, and the arena to which it belongs.
  struct Guest {
    Stream stream;
    const std::byte* arena = nullptr;
  };
  static inline Guest guest_{};

  template <DType Type>
  using Element = std::conditional_t<Type == DType::boolean, bool, detail::compact::Storage<Type>>;

  template <std::size_t Record>
  using Job = std::tuple_element_t<records[Record][1], detail::firmware::Loaded>;

  template <std::size_t Record>
  static constexpr Job<Record> job = detail::firmware::job_at<Stored, start_of(Record)>();

  template <std::size_t Record>
  static constexpr Buffers buffers = detail::firmware::read_record<Buffers>(records[Record]);

  template <Index Bytes>
  static std::byte* memory_of(StaticArena<Bytes>& arena) {
    static_assert(Bytes >= arena_bytes, "the arena is smaller than the model's arena_bytes");
    return arena.bytes;
  }

  template <class AnyArena>
  static Stream* stream_for(AnyArena& arena) {
    if constexpr (std::is_base_of_v<Arena, AnyArena>) {
      return &arena.stream;
    } else {
      if (guest_.arena == nullptr) guest_.arena = memory_of(arena);
      return guest_.arena == memory_of(arena) ? &guest_.stream : nullptr;
    }
  }

  template <class AnyArena>
  static bool run_in(AnyArena& arena, auto&... run_part) {
    if constexpr (state_bytes == 0) {
      return run_all({memory_of(arena)}, run_part...);
    } else {
      Stream* const stream = stream_for(arena);
      return stream != nullptr && stream->advance(memory_of(arena), run_part...);
    }
  }

  template <std::size_t Record>
  static bool run_bands(Memory memory, auto&& read_row) {
    const bool is_done =
        detail::firmware::BandRunner<Hooks, Stored, start_of(Record)>::run(memory.arena, read_row);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return is_done;
  }

  static bool run_all(Memory)
    requires(input_rows != 0)
  {
    static_assert(input_rows == 0, "a model that takes rows is run by run(arena, function)");
    return false;
  }

  static bool run_all(Memory memory, auto& read_row, auto&... run_part)
    requires(input_rows != 0)
  {
    static_assert(std::is_same_v<decltype(read_row(std::declval<const RowCall&>())), bool>,
                  "the function for the rows returns a bool, which is true for success");
    return run_bands<first_step>(memory, read_row) && run_rest(memory, run_part...);
  }

  static bool run_all(Memory memory, auto&... run_part)
    requires(input_rows == 0)
  {
    return run_rest(memory, run_part...);
  }

  /// All but a chain that asks for rows.
  template <class... Device>
  static bool run_rest(Memory memory, Device&... run_part) {
    static_assert(sizeof...(Device) == 1 || (sizeof...(Device) == 0 && part_count == 0),
                  "a model with parts is run by run(arena, function)");
    static_assert(
        (std::is_same_v<decltype(run_part(std::declval<const PartCall&>())), bool> && ...),
        "the function for the parts returns a bool, which is true for success");
    return run_steps<first_step>(memory, std::make_index_sequence<summary.steps>{}, run_part...);
  }

  template <class T, std::size_t Record, Index Bytes>
  static auto view(StaticArena<Bytes>& arena) {
    constexpr auto port = port_at(Record);
    constexpr auto size = static_cast<std::size_t>(element_count(port.shape));
    constexpr Index offset = port.offset;
    return std::span<T, size>(reinterpret_cast<T*>(memory_of(arena) + offset), size);
  }

  template <std::int64_t Offset>
  ARMQ_FOLDED static std::byte* writable(Memory memory) {
    if constexpr (state_bytes != 0 && Offset >= arena_bytes)
      return memory.state + (Offset - arena_bytes);
    else
      return memory.arena + Offset;
  }

  template <std::int64_t Offset>
  ARMQ_FOLDED static const std::byte* address(Memory memory) {
    if constexpr (constexpr std::int64_t ring = (Offset >> Buffers::ring_shift) - 1; ring >= 0)
      return writable<(Offset & UINT32_MAX)>(memory) +
             detail::RingJob::cursor(writable<ring>(memory));
    else if constexpr (Offset >= 0)
      return writable<Offset>(memory);
    else
      return reinterpret_cast<const std::byte*>(&Stored::constants) + ~Offset;
  }

  template <std::size_t Record, std::size_t... I>
  ARMQ_FOLDED static void run_job(Memory memory, std::index_sequence<I...>) {
    constexpr Index output = buffers<Record>.output, scratch = buffers<Record>.scratch;
    const std::byte* const reads[] = {address<buffers<Record>.inputs[I]>(memory)..., nullptr};
    detail::firmware::run_kernel<Hooks, job<Record>>(reads, writable<output>(memory),
                                                     writable<scratch>(memory));
    // The next step may see the same bytes as another type.
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  template <std::size_t Record, std::size_t Position>
  ARMQ_FOLDED static std::span<std::byte> part_tensor(Memory memory) {
    constexpr std::int64_t count = job<Record>.inputs + job<Record>.outputs;
    constexpr const std::int64_t* at =
        records[Record] + *records[Record] - 2 * count + 2 * Position;
    return {writable<at[0]>(memory), static_cast<std::size_t>(at[1])};
  }

  template <std::size_t Record, std::size_t... In, std::size_t... Out>
  [[gnu::noinline]] static bool call_part(Memory memory, std::index_sequence<In...>,
                                          std::index_sequence<Out...>, auto& run_part) {
    constexpr Index part = job<Record>.part, scratch = buffers<Record>.scratch;
    constexpr std::size_t scratch_bytes = job<Record>.scratch_bytes;
    const std::array<std::span<const std::byte>, sizeof...(In)> reads{
        part_tensor<Record, In>(memory)...};
    const std::array<std::span<std::byte>, sizeof...(Out)> writes{
        part_tensor<Record, sizeof...(In) + Out>(memory)...};
    const PartCall call{part, reads, writes, {writable<scratch>(memory), scratch_bytes}};
    const bool is_done = run_part(call);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return is_done;
  }

  /// Gives the step to do next: past the end if the run has failed.
  template <std::size_t First, std::size_t Step>
  ARMQ_FOLDED static std::size_t run_step(Memory memory, [[maybe_unused]] std::int64_t& trips,
                                          [[maybe_unused]] auto&... run_part) {
    constexpr std::size_t record = First + Step, reads = buffers<record>.input_count;
    if constexpr (std::is_same_v<Job<record>, detail::GuardJob>) {
      constexpr detail::GuardJob guard = job<record>;
      const std::byte* elements = address<buffers<record>.inputs[0]>(memory);
      return guard.first_outside(elements) == guard.count ? Step + 1 : SIZE_MAX;
    } else if constexpr (std::is_same_v<Job<record>, detail::firmware::record::Call>) {
      return (call_part<record>(memory, std::make_index_sequence<job<record>.inputs>{},
                                std::make_index_sequence<job<record>.outputs>{}, run_part) &&
              ...)
                 ? Step + 1
                 : SIZE_MAX;
    } else if constexpr (std::is_same_v<Job<record>, detail::firmware::record::Bands>) {
      if constexpr (job<record>.entry_bytes != 0 && job<record>.input_rows == 0)
        run_bands<record>(memory, nullptr);
      return Step + 1;
    } else if constexpr (!std::is_same_v<Job<record>, detail::firmware::record::Branch>) {
      run_job<record>(memory, std::make_index_sequence<reads>{});
      return Step + 1;
    } else {
      constexpr std::size_t target = job<record>.target;
      if (reads != 0 && *address<buffers<record>.inputs[0]>(memory) != std::byte{0})
        return Step + 1;
      return target > Step || --trips >= 0 ? target : SIZE_MAX;
    }
  }

  /// Each test of `next` has a known outcome, so this compiles to calls in a row, and plain jumps.
  template <std::size_t First, class Watched = Memory, std::size_t... Step>
  static bool run_steps([[maybe_unused]] Watched memory, std::index_sequence<Step...>,
                        [[maybe_unused]] auto&... run_part) {
    constexpr std::int64_t most_trips = summary.max_loop_trips;
    [[maybe_unused]] std::int64_t trips = most_trips;
    std::size_t next = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    while (next < sizeof...(Step)) {
      // A fold expression would nest too deeply for Clang.
      [[maybe_unused]] const bool in_order[] = {
          (next == Step &&
           (next = memory.after(Step, run_step<First, Step>(memory, trips, run_part...))) != 0)...,
          false};
    }
    return next == sizeof...(Step);
  }
};

}  // namespace armq
