#include "cli/formats.hpp"
#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace armq;
  const fuzz::Bytes file = fuzz::bytes_at(data, size);
  fuzz::exercise(Format::onnx, cli::formats::read_onnx(file, fuzz::batch_for(size), {}), size);
  return 0;
}
