#pragma once

// Runs inputs on the host as firmware takes them, to store them with the results.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "armq/firmware/emit/options.hpp"
#include "armq/passes/export/detach_ends.hpp"
#include "armq/runtime/plan.hpp"
#include "armq/runtime/samples.hpp"

namespace armq {
namespace detail::firmware {

/// Does to an input what `DetachEnds` has left outside the graph.
inline Result<Tensor> detached_input(Tensor source, const Type& wanted, QuantizeRule rule) {
  if (source.dtype() == wanted.dtype) return source;
  Tensor codes(wanted.dtype, wanted.shape);
  for (Index at = 0, size = codes.size(); at < size; ++at) {
    const std::int64_t code =
        source.dtype() == DType::float32
            ? quantize(static_cast<float>(source.real(at)), wanted.quantization, rule)
            : source.integer(at);
    codes.set(at, code);
    if (codes.integer(at) != code)
      return Error(Errc::invalid, "holds ", code, ", but firmware takes it as ", wanted.dtype);
  }
  return codes;
}

inline void append_padded(std::vector<std::byte>& to, std::span<const std::byte> bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
  while (to.size() % 4 != 0) to.push_back({});
}

inline void note_largest(float& largest, const Plan::Port& port, std::span<std::byte> arena) {
  if (port.type.dtype != DType::float32) return;
  for (const float real : port.view<float>(arena))
    if (std::isfinite(real)) largest = std::max(largest, std::abs(real));
}

}  // namespace detail::firmware

/// Runs the samples as one stream. `make_plan(graph)` gives a `Result<Plan>` for this machine.
template <class MakePlan>
Result<SelfTest> record_self_test(Graph lowered, const Samples& samples,
                                  const MakePlan& make_plan) {
  namespace firmware = detail::firmware;
  ARMQ_TRY(samples.check_fit(lowered));
  const QuantizeRule rule = lowered.recipe().quantize;
  ARMQ_TRY(DetachEnds{}(lowered));
  ARMQ_LET(made, make_plan(std::move(lowered)));
  const Plan& plan = made;

  SelfTest test{samples.count(), {}, std::vector<float>(plan.outputs().size())};
  Arena arena = plan.arena();
  for (Index sample = 0; sample < samples.count(); ++sample) {
    ARMQ_LET(given, samples.read(sample));
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Plan::Port& port = plan.inputs()[i];
      const Result<Tensor> input = firmware::detached_input(std::move(given[i]), port.type, rule);
      if (!input) return input.error().at("the self-test's input '", port.name, "'");
      std::copy(input->bytes().begin(), input->bytes().end(), port.bytes(arena).begin());
      firmware::append_padded(test.bytes, input->bytes());
    }
    if (const Status status = plan.run(arena); !status)
      return status.error().at("the self-test's sample ", sample);
    for (std::size_t i = 0; i < plan.outputs().size(); ++i) {
      firmware::append_padded(test.bytes, plan.outputs()[i].bytes(arena));
      firmware::note_largest(test.largest[i], plan.outputs()[i], arena);
    }
  }
  return test;
}

}  // namespace armq
