#include <algorithm>

#include "armq/formats/npy.hpp"
#include "armq/graph/builder.hpp"
#include "armq/runtime/samples.hpp"
#include "cli/planning.hpp"
#include "tests/fuzz/exercise.hpp"

namespace armq::fuzz {
namespace {

Graph model_taking(DType dtype) {
  Graph graph;
  Builder b(graph);
  const ValueId input = b.input("x", dtype, {1, 3, 2, 2});
  const bool is_real = dtype == DType::float32;
  b.set_outputs(
      {is_real ? b.quantize(input, DType::uint8, Quantization::of(DType::uint8, 0.5)) : input});
  return graph;
}

/// As `armq run` does, for inputs that take arrays of several types.
void run_on(const Tensor& array, DType dtype) {
  const Graph graph = model_taking(dtype);
  const Result<Samples> samples = Samples::fit({{"x.npy", array}}, graph, {.codes = true});
  if (!samples) return;
  const Result<Plan> plan = cli::plan_model(graph, cli::machine_isas().back(), {});
  require(plan, "planning");
  Arena arena = plan->arena();
  const std::span<std::byte> input = plan->inputs()[0].bytes(arena);
  for (Index sample = 0; sample < samples->count(); ++sample) {
    if (samples->input_bytes(0) != std::ssize(input)) stop("a sample does not fill the input");
    if (!samples->read(0, sample, input)) return;
    require(plan->run(arena), "a run");
  }
}

}  // namespace
}  // namespace armq::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace armq;
  const fuzz::Bytes file = fuzz::bytes_at(data, size);
  if (detect_format(file)) return 0;  // Any file may be given as the model.
  const Result<Tensor> array = read_npy(file);
  if (!array) return 0;
  const Result<Tensor> again = read_npy(write_npy(*array));
  fuzz::require(again, "reading what was written");
  if (*again != *array) fuzz::stop("an array changes when it is written and read");
  for (const DType dtype : {DType::float32, DType::int4, DType::int8, DType::int48})
    fuzz::run_on(*array, dtype);
  return 0;
}
