// Prints the instructions of each step of model.h, and then those of a run without the hook.
// firmware_costs.py builds it, and writes inputs.h.

#include <string.h>

#include "board.h"
#include "inputs.h"
#include "model.h"

ARMQ_ALIGNED static uint8_t arena[MODEL_ARENA_BYTES], state[MODEL_STATE_BYTES + 1];
static const armq_context model = {arena, sizeof arena, state, sizeof state, NULL, NULL, NULL};
static uint32_t counts[MODEL_LAYER_COUNT + 1], calls[MODEL_LAYER_COUNT + 1], tick;

static void count(void* user, const armq_layer* layer) {
  const uint32_t instructions = instructions_since(tick);
  (void)user;
  counts[layer->index + 1] += instructions;
  ++calls[layer->index + 1];
  tick = systick();
}

static void print(uint32_t number) {
  print_number(number);
  print_text(" ");
}

int main(void) {
  if (model_reset(&model) != ARMQ_OK) return 1;
  WRITE_INPUTS(&model);
  if (model_run_with_hook(&model, count) != ARMQ_OK) return 2;
  uint64_t sum = 0;
  for (int i = 1; i <= MODEL_LAYER_COUNT; ++i) {
    print(counts[i]);
    print(calls[i]);
    sum += counts[i];
  }

  // In a long run the hook does not matter.
  const bool is_short = sum < 20000000;
  model_reset(&model);
  WRITE_INPUTS(&model);
  const uint32_t start = systick();
  if (is_short) model_run(&model);
  print(is_short ? instructions_since(start) : 0);
  return 0;
}
