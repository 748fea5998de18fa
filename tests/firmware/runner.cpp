// Runs the header MODEL_HEADER, on a board or on the host. It reads inputs.bin and writes
// outputs.bin, whose tensors have the types HOST_INPUTS and HOST_OUTPUTS, as for `armq run`. They
// hold a stream of SAMPLES samples, between which the arena is overwritten.
// A model that asks for rows gets them from a frame outside the arena.
// With PARTS_HEADER, that defines PARTS, the models that stand in for an NPU.
// scripts/ci/firmware.py builds it.

#if defined(MODEL_HEADER)
#include MODEL_HEADER
#else
#include "tests/firmware/data/format1.hpp"
#define HOST_INPUTS std::int8_t
#define HOST_OUTPUTS std::int8_t
#endif

#if defined(PARTS_HEADER)
#include PARTS_HEADER
#else
#define PARTS
#endif

#if !defined(SAMPLES)
#define SAMPLES 1
#endif

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tests/firmware/board.hpp"
#include "tests/firmware/stand_in.hpp"

namespace {

using model::Model;
using GuardedArena = armq::StaticArena<Model::arena_bytes + 64>;
using Npu = armq::test::StandIn<PARTS>;

[[maybe_unused]] alignas(8) std::array<std::byte, Model::input_rows * Model::input_row_bytes> frame;

/// Fails unless each row is asked for once, in order.
template <class Runs = Model>
bool run_with(GuardedArena& arena, const auto& run_part) {
  if constexpr (Runs::input_rows == 0) {
    return Runs::run(arena, run_part);
  } else {
    armq::Index next = 0;
    const auto read_row = [&next](const armq::RowCall& call) {
      armq::detail::reference::copy_bytes(call.bytes.data(),
                                          frame.data() + call.row * Runs::input_row_bytes,
                                          std::ssize(call.bytes));
      return call.row == next++;
    };
    return Runs::run(arena, read_row, run_part) && next == Runs::input_rows;
  }
}

#if defined(__arm__)
class File {
 public:
  File(const char* name, const char* mode) {
    const std::uintptr_t request[] = {reinterpret_cast<std::uintptr_t>(name),
                                      mode[0] == 'r' ? 1U : 5U, std::strlen(name)};
    handle_ = static_cast<std::uintptr_t>(semihost(1, request));
  }

  bool read(std::span<std::byte> bytes) const { return transfer(6, bytes); }
  bool write(std::span<const std::byte> bytes) const { return transfer(5, bytes); }

 private:
  bool transfer(int operation, std::span<const std::byte> bytes) const {
    const std::uintptr_t request[] = {handle_, reinterpret_cast<std::uintptr_t>(bytes.data()),
                                      bytes.size()};
    return semihost(operation, request) == 0;
  }

  std::uintptr_t handle_;
};

/// Prints the instructions of a run, and how deep it has written to the stack.
[[gnu::noinline]] bool run(GuardedArena& arena) {
  constexpr std::uint32_t unused = 0xDEADBEEF, depth = 3072;
  volatile std::uint32_t* top;
  asm volatile("mov %0, sp" : "=r"(top));
  volatile std::uint32_t* at = top - depth;
  for (; at != top; ++at) *at = unused;
  bool ended = false;
  const std::uint32_t instructions =
      board::instructions_of([&] { ended = run_with(arena, Npu::run); });
  for (at = top - depth; at != top && *at == unused;) ++at;
  board::print_line(instructions, " ", static_cast<std::uint32_t>(top - at) * 4);
  return ended;
}
#else
class File {
 public:
  File(const char* name, const char* mode) : file_(std::fopen(name, mode)) {}

  bool read(std::span<std::byte> bytes) const {
    return std::fread(bytes.data(), bytes.size(), 1, file_) == 1;
  }
  bool write(std::span<const std::byte> bytes) const {
    return std::fwrite(bytes.data(), bytes.size(), 1, file_) == 1;
  }

 private:
  std::FILE* file_;
};

bool run(GuardedArena& arena) { return run_with(arena, Npu::run); }
#endif

constexpr std::byte junk{0xA5};

struct {
  std::byte before[64];
  GuardedArena room;
} memory;

template <std::size_t I>
auto room_for_input() {
  if constexpr (I == 0 && Model::input_rows != 0) {
    using Element = armq::detail::compact::Storage<Model::inputs[I].dtype>;
    return std::span(reinterpret_cast<Element*>(frame.data()), frame.size() / sizeof(Element));
  } else {
    return Model::input<I>(memory.room);
  }
}

template <std::size_t I, class Host = std::tuple_element_t<I, std::tuple<HOST_INPUTS>>>
bool read_input(const File& file) {
  const std::span input = room_for_input<I>();
  using Element = typename decltype(input)::value_type;
  if constexpr (sizeof(Host) == sizeof(Element) &&
                std::is_integral_v<Host> == std::is_integral_v<Element>)
    return file.read(std::as_writable_bytes(input));
  else
    return std::ranges::all_of(input, [&](Element& element) {
      Host given{};
      if (!file.read(std::as_writable_bytes(std::span(&given, 1)))) return false;
      if constexpr (std::is_integral_v<Host>)
        element = static_cast<Element>(given);
      else
        element = static_cast<Element>(
            quantize(given, Model::inputs[I].quantization, Model::quantize_rule));
      return true;
    });
}

template <std::size_t I, class Host = std::tuple_element_t<I, std::tuple<HOST_OUTPUTS>>>
bool write_output(const File& file) {
  return std::ranges::all_of(Model::output<I>(memory.room), [&]<class Element>(Element element) {
    auto made = static_cast<Host>(element);
    if constexpr (!std::is_integral_v<Host> && std::is_integral_v<Element>)
      made = dequantize(element, Model::outputs[I].quantization);
    return file.write(std::as_bytes(std::span(&made, 1)));
  });
}

enum Status { done, bad_file, endless_loop, stray_write, ignored_failure };

/// Whether a run ends, and fails, at the first part that does.
[[maybe_unused]] bool stops_at_a_failure() {
  int calls = 0;
  const bool is_done = run_with(memory.room, [&](const armq::PartCall&) { return ++calls == 0; });
  return calls == (is_done ? 0 : 1);
}

template <std::size_t... In, std::size_t... Out>
Status run_stream(std::index_sequence<In...>, std::index_sequence<Out...>) {
  [[maybe_unused]] const File inputs("inputs.bin", "rb"), outputs("outputs.bin", "wb");
  std::memset(&memory, static_cast<int>(junk), sizeof memory);
  if constexpr (Model::part_count != 0) {
    [[maybe_unused]] const File again("inputs.bin", "rb");
    if (!(read_input<In>(again) && ...)) return bad_file;
    if (!stops_at_a_failure()) return ignored_failure;
  }
  // State that is apart needs none, but after a failure.
  if (Model::state_bytes == 0 || Model::part_count != 0) Model::reset(memory.room);
  for (int sample = 0; sample < SAMPLES; ++sample) {
    if (sample != 0) std::fill_n(memory.room.bytes, Model::arena_bytes, junk);
    if (!(read_input<In>(inputs) && ...)) return bad_file;
    if (!run(memory.room)) return endless_loop;
    if (!(write_output<Out>(outputs) && ...)) return bad_file;
  }
  const auto is_intact = [](const std::byte* guard) {
    return std::count(guard, guard + 64, junk) == 64;
  };
  return is_intact(memory.before) && is_intact(memory.room.bytes + Model::arena_bytes)
             ? done
             : stray_write;
}

}  // namespace

int main() {
  return run_stream(std::make_index_sequence<Model::inputs.size()>{},
                    std::make_index_sequence<Model::outputs.size()>{});
}
