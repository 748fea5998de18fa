#pragma once

// The example's board, for C++.

#include <cstdint>

extern "C" {
#include "examples/firmware/board.h"
}

namespace board {

inline void print(const char* text) { print_text(text); }
inline void print(std::uint32_t number) { print_number(number); }

template <class... Parts>
void print_line(const Parts&... parts) {
  (print(parts), ...);
  print("\n");
}

template <class Work>
std::uint32_t instructions_of(Work work) {
  const std::uint32_t start = systick();
  work();
  return instructions_since(start);
}

}  // namespace board
