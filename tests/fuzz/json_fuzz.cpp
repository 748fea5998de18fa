// The files of `armq quantize`, applied to the model that the seed was made for.

#include <utility>

#include "armq/quantizer/scheme_file.hpp"
#include "cli/quantization.hpp"
#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace armq;
  static const Model original = *cli::load("tests/quantizer/data/model.onnx");
  const Result<Scheme> scheme =
      detail::scheme_file::parse({reinterpret_cast<const char*>(data), size}, {});
  if (!scheme) return 0;
  Model model = original;
  if (cli::apply_scheme(model, *scheme)) fuzz::exercise(model.format, std::move(model.graph), size);
  return 0;
}
