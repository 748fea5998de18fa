// Classifies a digit, with no heap and no operating system.

#include "board.h"
#include "digits.h"

// clang-format off
static const char three[] = "  ###+  "
                            " +#  ## "
                            "    +#+ "
                            "   ##+  "
                            "    +#+ "
                            "     ## "
                            " ++  ## "
                            "  ###+  ";
// clang-format on

#if DIGITS_ARENA_BYTES > 8192
#error "the model has outgrown its share of the RAM"
#endif

ARMQ_ALIGNED static uint8_t arena[DIGITS_ARENA_BYTES];
static const armq_context model = {.arena = arena, .arena_bytes = sizeof arena};

static digits_input0_t code_of(float ink) {
  const int code = (int)(ink / DIGITS_INPUT0_SCALE + 0.5f) + DIGITS_INPUT0_ZERO_POINT;
  return (digits_input0_t)(code < DIGITS_INPUT0_MAX ? code : DIGITS_INPUT0_MAX);
}

static int fail(const char* what, armq_status status) {
  print_text(what);
  print_text(" gave status ");
  print_number((uint32_t)status);
  print_text(".\n");
  return 1;
}

int main(void) {
  armq_status status = digits_self_test(&model);
  if (status != ARMQ_OK) return fail("The self-test", status);
  print_text("The self-test gave the host's bytes.\n");

  digits_input0_t* const pixels = digits_input0(&model);
  for (int i = 0; i < DIGITS_INPUT0_ELEMENTS; ++i)
    pixels[i] = code_of(three[i] == '#' ? 1.0f : three[i] == '+' ? 0.5f : 0.0f);

  const uint32_t start = systick();
  status = digits_run(&model);
  const uint32_t instructions = instructions_since(start);
  if (status != ARMQ_OK) return fail("The run", status);

  const digits_output0_t* const scores = digits_output0(&model);
  uint32_t digit = 0;
  for (uint32_t i = 1; i < DIGITS_OUTPUT0_ELEMENTS; ++i)
    if (scores[i] > scores[digit]) digit = i;

  print_text("It is a ");
  print_number(digit);
  print_text(". That took ");
  print_number(instructions);
  print_text(" instructions, in an arena of ");
  print_number(DIGITS_ARENA_BYTES);
  print_text(" bytes.\n");
  return digit == 3 ? 0 : 1;
}
