// Classifies a digit, with no heap and no operating system.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "board.hpp"
#include "digits.hpp"

namespace {

using Model = digits::Model;

// clang-format off
constexpr std::string_view three = "  ###+  "
                                   " +#  ## "
                                   "    +#+ "
                                   "   ##+  "
                                   "    +#+ "
                                   "     ## "
                                   " ++  ## "
                                   "  ###+  ";
// clang-format on

constexpr std::int8_t code_of(float ink) {
  return static_cast<std::int8_t>(
      quantize(ink, Model::inputs[0].quantization, Model::quantize_rule));
}

static_assert(Model::inputs[0].shape == armq::Shape{1, 1, 8, 8});
static_assert(Model::arena_bytes <= 8192, "the model has outgrown its share of the RAM");

Model::Arena arena;

}  // namespace

int main() {
  constexpr std::int8_t full = code_of(1), half = code_of(0.5F), none = code_of(0);
  std::ranges::transform(three, Model::input(arena).begin(), [](char ink) {
    return ink == '#' ? full : ink == '+' ? half : none;
  });
  const std::uint32_t instructions = board::instructions_of([] { Model::run(arena); });
  const auto scores = Model::output(arena);
  const auto digit = static_cast<std::uint32_t>(std::ranges::max_element(scores) - scores.begin());

  board::print_line("It is a ", digit, ". That took ", instructions,
                    " instructions, in an arena of ", std::uint32_t{Model::arena_bytes}, " bytes.");
  return digit == 3 ? 0 : 1;
}
