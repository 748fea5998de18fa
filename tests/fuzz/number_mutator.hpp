#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <limits>
#include <random>
#include <span>

/// libFuzzer's own mutations.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace armq::fuzz {

/// Puts small and extreme numbers in the place of others. No byte moves, so a FlatBuffer's offsets
/// stay good.
class NumberMutator {
 public:
  explicit NumberMutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return bound == 0 ? 0 : random_() % bound; }

  std::int64_t integer() {
    static constexpr std::int64_t edges[] = {
        31,    63,    127,   -128,  255,     256,     1000,      16383,     32767,     -32768,
        46341, 65535, 65536, 99999, 1 << 24, 1 << 30, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    if (below(3) == 0) return edges[below(std::size(edges))];
    return static_cast<std::int64_t>(below(below(4) == 0 ? 160 : 12)) - 3;
  }

  /// The bits of a float.
  std::uint32_t real() {
    using Limits = std::numeric_limits<float>;
    static constexpr float edges[] = {0,
                                      1e-45F,
                                      1e-38F,
                                      1e-20F,
                                      1e-9F,
                                      1e-5F,
                                      0.5F,
                                      1,
                                      2,
                                      300,
                                      1e5F,
                                      3e9F,
                                      1e20F,
                                      Limits::max(),
                                      Limits::infinity(),
                                      Limits::quiet_NaN()};
    const float number = edges[below(std::size(edges))];
    return std::bit_cast<std::uint32_t>(below(8) == 0 ? -number : number);
  }

  /// Looks for a word that seems a float or a count, and not text or an offset.
  void mutate(std::span<std::uint8_t> bytes) {
    if (bytes.empty()) return;
    for (int tries = bytes.size() < 4 || below(8) == 0 ? 0 : 32; tries > 0; --tries) {
      const std::span<std::uint8_t> rest = bytes.subspan(4 * below(bytes.size() / 4));
      std::int32_t word = 0;
      std::memcpy(&word, rest.data(), sizeof word);
      const float magnitude = std::bit_cast<float>(word & INT32_MAX);
      if (magnitude > 1e-9F && magnitude < 1e3F) return put(rest, real());
      if (word < -128 || word > 255 || (word % 4 == 0 && below(8) != 0)) continue;
      if (rest.size() >= 8 && below(4) == 0) return put(rest, integer());
      return put(rest, static_cast<std::int32_t>(integer()));
    }
    bytes[below(bytes.size())] = static_cast<std::uint8_t>(integer());
  }

 private:
  static void put(std::span<std::uint8_t> bytes, auto number) {
    std::memcpy(bytes.data(), &number, sizeof number);
  }

  std::minstd_rand random_;
};

/// Mostly a number, and at times as libFuzzer would. Gives the new size.
inline std::size_t mutate_in_place(std::uint8_t* data, std::size_t size, std::size_t room,
                                   unsigned seed) {
  NumberMutator mutator(seed);
  if (mutator.below(4) == 0) return LLVMFuzzerMutate(data, size, room);
  mutator.mutate({data, size});
  return size;
}

}  // namespace armq::fuzz
