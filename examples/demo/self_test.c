/* Runs the firmware that scripts/demo emits, on this machine. */

#include <stdio.h>

#include "digits.h"

ARMQ_ALIGNED static uint8_t arena[DIGITS_ARENA_BYTES];

int main(void) {
  const armq_context digits = {.arena = arena, .arena_bytes = sizeof arena};
  if (digits_self_test(&digits) != ARMQ_OK) {
    puts("The firmware's results are wrong.");
    return 1;
  }
  printf("The firmware gives the host's bytes, with %d bytes of arena and %d of constants.\n",
         DIGITS_ARENA_BYTES, DIGITS_CONSTANT_BYTES);
  return 0;
}
