#pragma once

// Runs a chain of layers a band of rows at a time, by the script of a `record::Bands`.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "armq/firmware/row_call.hpp"
#include "armq/firmware/steps.hpp"

namespace armq::detail::firmware {

template <class Hooks>
ARMQ_FOLDED inline void copy_apart(std::byte* to, const std::byte* from, Index bytes) {
  Hooks::copy(reinterpret_cast<std::int8_t*>(to), reinterpret_cast<const std::int8_t*>(from),
              bytes);
}

/// Between two different places. The C library's `memmove` goes upwards byte by byte.
template <class Hooks>
[[gnu::noinline]] void copy_overlapping(std::byte* to, const std::byte* from, Index bytes) {
  const Index distance = to > from ? to - from : from - to;
  for (Index done = 0; done < bytes; done += distance) {
    const Index count = std::min(distance, bytes - done),
                at = to > from ? bytes - done - count : done;
    copy_apart<Hooks>(to + at, from + at, count);
  }
}

/// All zeros for a record of another kind.
constexpr record::Bands bands_at(const Word* start) {
  constexpr auto tag = []<class... Records>(std::type_identity<std::tuple<Records...>>) {
    Word before = 0;
    return ((!std::is_same_v<Records, record::Bands> && ++before != 0) && ...) ? -1 : before;
  }(std::type_identity<record::Tagged>{});
  return start[1] == tag ? read_record<record::Buffers, record::Bands>(start) : record::Bands{};
}

/// For the record that starts at word `Start` of the stored program.
template <class Hooks, class Stored, std::size_t Start>
class BandRunner {
 public:
  /// False only if `read_row` is.
  template <class ReadRow>
  [[gnu::noinline]] static bool run(std::byte* arena, ReadRow& read_row) {
    constexpr Word script = buffers<Start>.inputs[0];
    const auto* next = reinterpret_cast<const Entry*>(constant<script>());
    for ([[maybe_unused]] Index row = 0;;) {
      const std::size_t code = *next++;
      // The next action may see the same bytes as another type.
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (code >= Bands::first_piece) {
        next = pieces[code - Bands::first_piece](arena, next);
      } else if (code == Bands::copy) {
        copy_apart<Hooks>(arena + next[0], arena + next[1], static_cast<Index>(next[2]));
        next += 3;
      } else if (code == Bands::move) {
        copy_overlapping<Hooks>(arena + next[0], arena + next[1], static_cast<Index>(next[2]));
        next += 3;
      } else if (code == Bands::end) {
        return true;
      } else if constexpr (chain.input_rows != 0) {
        constexpr auto row_bytes = static_cast<std::size_t>(chain.row_bytes);
        for (std::size_t i = 0; i < next[1]; ++i)
          if (!read_row(RowCall{row++, {arena + next[0] + i * row_bytes, row_bytes}})) return false;
        next += 2;
      }
    }
  }

 private:
  using Bands = record::Bands;

  static constexpr auto chain = bands_at(Stored::program + Start);
  using Entry = std::conditional_t<chain.entry_bytes == 2, std::uint16_t, std::uint32_t>;

  template <std::size_t At>
  static constexpr auto buffers = read_record<record::Buffers>(Stored::program + At);

  template <std::size_t At>
  static constexpr auto job = job_at<Stored, At>();

  template <Word Offset>
  ARMQ_FOLDED static const std::byte* constant() {
    return reinterpret_cast<const std::byte*>(&Stored::constants) + ~Offset;
  }

  template <Word Offset>
  ARMQ_FOLDED static const std::byte* input(const std::byte* arena, const Entry*& next) {
    if constexpr (Offset < 0)
      return constant<Offset>();
    else
      return arena + *next++;
  }

  /// Gives the entry after its own.
  template <std::size_t At>
  static const Entry* run_piece(std::byte* arena, const Entry* next) {
    std::byte* const output = arena + *next++;
    [&]<std::size_t... I>(std::index_sequence<I...>) ARMQ_FOLDED {
      const std::byte* const reads[] = {input<buffers<At>.inputs[I]>(arena, next)..., nullptr};
      constexpr bool has_scratch = buffers<At>.scratch != 0;
      run_kernel<Hooks, job<At>>(reads, output, has_scratch ? arena + *next++ : arena);
    }(std::make_index_sequence<buffers<At>.input_count>{});
    return next;
  }

  /// Where the record of each piece starts.
  static constexpr auto starts = [] {
    constexpr std::size_t own_words = 2 + 3 + 1 + sizeof(Bands) / sizeof(Word);  // With one input.
    std::array<std::size_t, chain.pieces + 1> found{Start + own_words};
    for (std::size_t i = 1; i < found.size(); ++i)
      found[i] = found[i - 1] + static_cast<std::size_t>(Stored::program[found[i - 1]]);
    return found;
  }();

  using Piece = const Entry* (*)(std::byte*, const Entry*);
  static constexpr auto pieces = []<std::size_t... I>(std::index_sequence<I...>) {
    return std::array<Piece, sizeof...(I) + 1>{&run_piece<starts[I]>...};
  }(std::make_index_sequence<chain.pieces>{});
};

}  // namespace armq::detail::firmware
