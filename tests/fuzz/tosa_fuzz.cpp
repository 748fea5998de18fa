#include "cli/formats.hpp"
#include "tests/fuzz/exercise.hpp"
#include "tests/fuzz/number_mutator.hpp"

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  return armq::fuzz::mutate_in_place(data, size, room, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace armq;
  const fuzz::Bytes file = fuzz::bytes_at(data, size);
  fuzz::exercise(Format::tosa, cli::formats::read_tosa(file), size);
  return 0;
}
