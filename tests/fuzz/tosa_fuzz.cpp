#include "cli/formats.hpp"
#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace armq;
  const fuzz::Bytes file = fuzz::bytes_at(data, size);
  fuzz::exercise(Format::tosa, cli::formats::read_tosa(file), size);
  return 0;
}
