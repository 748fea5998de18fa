#pragma once

// What the emulated boards offer: the host's console, and a count of instructions.

#include <cstdint>

extern "C" {
std::intptr_t semihost(int operation, const void* argument);
std::uint32_t systick();
}

namespace board {

inline void print(const char* text) { semihost(4, text); }

inline void print(std::uint32_t number) {
  if (number >= 10) print(number / 10);
  const char digit[] = {static_cast<char>('0' + number % 10), '\0'};
  print(digit);
}

template <class... Parts>
void print_line(const Parts&... parts) {
  (print(parts), ...);
  print("\n");
}

/// Under `-icount shift=0` an instruction takes a nanosecond, and SysTick runs at 32 MHz on
/// mps3-an547 and 25 MHz on mps2-an386.
template <class Work>
std::uint32_t instructions_of(Work work) {
#if defined(__ARM_FEATURE_MVE)
  constexpr std::uint32_t in_four_ticks = 125;
#else
  constexpr std::uint32_t in_four_ticks = 160;
#endif
  const std::uint32_t start = systick();
  work();
  return ((start - systick()) & 0xFFFFFF) * in_four_ticks / 4;
}

}  // namespace board
