// Reads a quantized PyTorch classifier, lowers it to integers, and runs it on handwritten digits.
//
//   example_demo [FOLDER]   with digits.pt2, images.npy and labels.npy; examples/demo by default

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "armq/formats/file.hpp"
#include "armq/formats/npy.hpp"
#include "load_plan.hpp"

namespace {

using armq::Index;
using Clock = std::chrono::steady_clock;

constexpr Index image_side = 8;
constexpr Index full_ink = 16;
constexpr Index shown_digits = 5;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

armq::Result<armq::Tensor> load_array(const std::filesystem::path& path) {
  ARMQ_LET(file, armq::read_file(path));
  return armq::read_npy(file);
}

struct Outcome {
  std::vector<Index> guesses;
  std::vector<double> microseconds;
};

armq::Result<Outcome> classify(const armq::Plan& plan, const armq::Tensor& images) {
  armq::Arena arena = plan.arena();
  Outcome outcome;
  for (Index pixel = 0; pixel < images.size();) {
    for (float& ink : plan.input<float>(arena)) ink = static_cast<float>(images.real(pixel++));
    const Clock::time_point start = Clock::now();
    ARMQ_TRY(plan.run(arena));
    outcome.microseconds.push_back(microseconds_since(start));
    const auto scores = plan.output<float>(arena);
    outcome.guesses.push_back(std::max_element(scores.begin(), scores.end()) - scores.begin());
  }
  return outcome;
}

void show_digits(const armq::Tensor& images, const armq::Tensor& labels, const Outcome& outcome) {
  constexpr char shades[full_ink + 2] = "  ..::--++**##@@@";
  for (Index row = 0; row < image_side; ++row) {
    std::string line;
    for (Index digit = 0; digit < shown_digits; ++digit)
      for (Index column = 0; column < image_side; ++column) {
        const double ink = images.real((digit * image_side + row) * image_side + column);
        line.append(2, shades[ink > 0 ? static_cast<Index>(std::min(ink, 1.0) * full_ink) : 0]);
      }
    std::puts(line.c_str());
  }
  for (Index digit = 0; digit < shown_digits; ++digit)
    std::printf("  read %td, is %td  ", outcome.guesses[static_cast<std::size_t>(digit)],
                static_cast<Index>(labels.integer(digit)));
  std::puts("\n");
}

void show_layers(const armq::Plan& plan) {
  std::printf("%-28s %10s  %s\n", "Layer", "MACs", "Kernel");
  for (const armq::Plan::Step& step : plan.steps())
    std::printf("%-28s %10td  %s\n", std::string(step.layer).c_str(), static_cast<Index>(step.macs),
                std::string(step.kernel).c_str());
}

armq::Status demonstrate(const std::filesystem::path& folder) {
  ARMQ_LET(images, load_array(folder / "images.npy"));
  ARMQ_LET(labels, load_array(folder / "labels.npy"));
  const Clock::time_point start = Clock::now();
  ARMQ_LET(plan, load_plan(folder / "digits.pt2"));
  const double preparation = microseconds_since(start);
  const Index count = labels.size();
  if (count < shown_digits || images.shape() != armq::Shape{count, 1, image_side, image_side} ||
      images.dtype() != armq::DType::float32 || plan.inputs().size() != 1 ||
      plan.inputs()[0].type != armq::Type{armq::DType::float32, {1, 1, image_side, image_side}})
    return armq::Error(armq::Errc::invalid, folder.string(),
                       ": the model, images and labels do not match");

  ARMQ_LET(outcome, classify(plan, images));
  show_digits(images, labels, outcome);
  show_layers(plan);
  Index right = 0;
  for (Index digit = 0; const Index guess : outcome.guesses)
    right += guess == labels.integer(digit++) ? 1 : 0;
  std::ranges::sort(outcome.microseconds);
  std::printf("\n%td of %td held-out digits right, in a median of %.1f us each on %s.\n", right,
              count, outcome.microseconds[outcome.microseconds.size() / 2],
              std::string(name_of(plan.isa())).c_str());
  std::printf("Reading, lowering and planning took %.1f ms. The arena has %td bytes.\n",
              preparation / 1000, plan.arena_bytes());
  if (right * 100 < count * 95) return armq::Error(armq::Errc::invalid, "fewer than 95% are right");
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  const armq::Status status = demonstrate(argc > 1 ? argv[1] : "examples/demo");
  if (!status) std::fprintf(stderr, "demo: %s\n", std::string(status.error().message()).c_str());
  return status ? 0 : 1;
}
