#pragma once

// What the emulated boards offer: the host's console, and a count of instructions.

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): this is C.

intptr_t semihost(int operation, const void* argument);
uint32_t systick(void);

static inline void print_text(const char* text) { semihost(4, text); }

static inline void print_number(uint32_t number) {
  char text[11];
  char* first = text + 10;
  *first = '\0';
  do *--first = (char)('0' + number % 10);
  while ((number /= 10) != 0);
  print_text(first);
}

// Under `-icount shift=0` an instruction takes a nanosecond, and SysTick runs at 32 MHz on
// mps3-an547 and 25 MHz on mps2-an386.
#if !defined(BOARD_MHZ) && defined(__ARM_FEATURE_MVE)
#define BOARD_MHZ 32
#elif !defined(BOARD_MHZ)
#define BOARD_MHZ 25
#endif

static inline uint32_t instructions_since(uint32_t tick) {
  return ((tick - systick()) & 0xFFFFFF) * (4000 / BOARD_MHZ) / 4;
}
