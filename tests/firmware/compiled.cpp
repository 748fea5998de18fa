// A model that the board's own compiler lowers. It prints a digest of its output, which must be the
// same as on the host.

#include <cstdint>
#include <cstdio>

#include "armq/firmware/compile.hpp"
#include "tests/firmware/blocks.hpp"
#include "tests/firmware/board.hpp"

namespace {

#if defined(__ARM_FEATURE_MVE)
constexpr armq::Isa isa = armq::Isa::helium;
#else
constexpr armq::Isa isa = armq::Isa::portable;
#endif

#if !defined(BLOCKS)
#define BLOCKS 1
#endif

constexpr armq::Graph network() { return armq::test::residual_blocks(BLOCKS); }
using Network = armq::CompiledModel<network, isa>;

Network::Arena network_arena;

}  // namespace

int main() {
  std::uint32_t digest = 1;
  for (std::int8_t& code : Network::input(network_arena))
    code = static_cast<std::int8_t>((digest *= 69069) >> 24);
  Network::run(network_arena);
  for (const std::int8_t code : Network::output(network_arena))
    digest = digest * 31 + static_cast<std::uint8_t>(code);
#if defined(__arm__)
  board::print_line(digest);
#else
  std::fprintf(stderr, "%u\n", digest);
#endif
  return 0;
}
