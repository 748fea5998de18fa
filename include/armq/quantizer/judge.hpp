#pragma once

// How much noise a quantized graph has in its outputs.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/quantizer/probes.hpp"

namespace armq::detail::quantizer {

/// Noise as a share of the signal's power, for each output and sample.
struct Noise {
  /// Less than this says nothing of a sample.
  static constexpr double inaudible = 1e-7;

  std::vector<std::vector<double>> shares;

  /// The mean in dB over the outputs that have any noise.
  double sqnr() const {
    constexpr double exact = 1e-12;
    double sum = 0, count = 0;
    for (const std::vector<double>& samples : shares) {
      if (std::ranges::max(samples) < exact) continue;
      sum += sqnr_of(samples);
      count += 1;
    }
    return count == 0 ? decibels(exact) : sum / count;
  }

  static double sqnr_of(const std::vector<double>& samples) {
    return decibels(std::accumulate(samples.begin(), samples.end(), 0.0) /
                    static_cast<double>(samples.size()));
  }

  /// Whether it is lower than `other` by more than `margin` dB, and not by chance. A classifier's
  /// noise comes from the few samples that it doubts, so its SQNR alone would often mislead.
  bool is_clearly_below(const Noise& other, double margin) const {
    const auto samples = static_cast<double>(shares[0].size());
    double sum = 0, squares = 0;
    for (std::size_t sample = 0; sample < shares[0].size(); ++sample) {
      double gain = 0;
      for (std::size_t output = 0; output < shares.size(); ++output)
        gain += decibels(shares[output][sample] + inaudible) -
                decibels(other.shares[output][sample] + inaudible);
      gain /= static_cast<double>(shares.size());
      sum += gain;
      squares += gain * gain;
    }
    const double mean = sum / samples;
    const double standard_error =
        std::sqrt(std::max(squares / samples - mean * mean, 0.0) / (samples - 1));
    return sqnr() > other.sqnr() + margin && mean - 2 * standard_error > margin;
  }

  static double decibels(double share) { return -10 * std::log10(share); }
};

class Judge {
 public:
  /// Runs the float graph, and keeps its outputs. Integer ones count only if there are no others.
  static Result<Judge> make(Graph graph, const Bench& bench, Runs runs) {
    Judge judge(bench, std::move(runs));
    ARMQ_LET(plan, bench.compile(std::move(graph)));
    const auto is_real = [](const Plan::Port& port) { return port.type.dtype == DType::float32; };
    for (std::size_t i = 0; i < plan.outputs().size(); ++i)
      if (is_real(plan.outputs()[i]) || std::ranges::none_of(plan.outputs(), is_real))
        judge.outputs_.push_back({i, std::string(plan.outputs()[i].name)});
    const auto count_step = [&](std::size_t, std::span<std::byte>) { ++judge.steps_; };
    ARMQ_TRY(bench.run(plan, judge.runs_, count_step, [&](std::size_t, std::span<std::byte> arena) {
      for (Output& output : judge.outputs_) {
        for (const float y :
             output.samples.emplace_back(reals_of(plan.outputs()[output.position], arena)))
          if (counts(y))
            output.power += static_cast<double>(y) * y / static_cast<double>(judge.runs_.size());
      }
      return Status();
    }));
    std::erase_if(judge.outputs_, [](const Output& output) { return output.power == 0; });
    if (!judge.outputs_.empty()) return judge;
    return Error(
        Errc::invalid,
        "its outputs are all zero for these samples; give samples like those that it will see");
  }

  /// Of the float graph in all runs together, which bounds the trips of its loops in any one.
  std::int64_t steps() const { return steps_; }
  const std::string& output_name(std::size_t output) const { return outputs_[output].name; }

  Result<Noise> noise_of(const Plan& quantized) const {
    Noise noise;
    const auto after_run = [&](std::size_t at, std::span<std::byte> arena) {
      add(noise, quantized, at, arena);
      return Status();
    };
    ARMQ_TRY(bench_->run(quantized, runs_, ignore_step, after_run));
    return noise;
  }

  /// Adds the run of the sample at this position of the judge's runs.
  void add(Noise& noise, const Plan& plan, std::size_t at, std::span<std::byte> arena) const {
    noise.shares.resize(outputs_.size());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const std::vector<float>& expected = outputs_[i].samples[at];
      const std::vector<float> actual = reals_of(plan.outputs()[outputs_[i].position], arena);
      double power = 0;
      for (std::size_t j = 0; j < actual.size(); ++j)
        if (counts(expected[j]) && std::isfinite(actual[j]))
          power += std::pow(static_cast<double>(actual[j]) - expected[j], 2);
      noise.shares[i].push_back(power / outputs_[i].power);
    }
  }

 private:
  struct Output {
    std::size_t position;
    std::string name;
    double power = 0;  ///< Of a sample, on average.
    std::vector<std::vector<float>> samples{};
  };

  Judge(const Bench& bench, Runs runs) : bench_(&bench), runs_(std::move(runs)) {}

  static void ignore_step(std::size_t, std::span<std::byte>) {}

  /// What a mask put in is no signal.
  static bool counts(float y) { return std::isfinite(y) && y > -1e8F; }

  static std::vector<float> reals_of(const Plan::Port& port, std::span<std::byte> arena) {
    Tensor tensor(port.type.dtype, port.type.shape);
    std::ranges::copy(port.bytes(arena), tensor.bytes().begin());
    if (tensor.dtype() == DType::float32)
      return {floats_of(tensor).begin(), floats_of(tensor).end()};
    std::vector<float> reals;
    for (Index at = 0, size = tensor.size(); at < size; ++at)
      reals.push_back(static_cast<float>(tensor.real(at)));
    return reals;
  }

  const Bench* bench_;
  Runs runs_;
  std::vector<Output> outputs_;
  std::int64_t steps_ = 0;
};

}  // namespace armq::detail::quantizer
