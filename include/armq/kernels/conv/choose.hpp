#pragma once

// Plans a convolution: the kernel, the output stage's form, and the place of every array.
// What does not walk the weights takes microseconds, and is marked cold to be compiled for size.
// `plan_conv` stays out of line, or its callers would count as cold too.

#include <cstddef>
#include <span>

#include "armq/core/result.hpp"
#include "armq/kernels/conv/depthwise_planning.hpp"
#include "armq/kernels/conv/direct_planning.hpp"
#include "armq/kernels/conv/outer_planning.hpp"
#include "armq/kernels/conv/picked_planning.hpp"
#include "armq/kernels/conv/winograd_planning.hpp"

namespace armq::detail {
namespace conv_planning {

/// A kernel's `AlgorithmPlanner`, as a value.
struct KernelPlanner {
  ConvKernelId kernel;
  bool (*applies)(const ConvPlan&, const WeightBounds&);
  double (*fit)(ConvPlan&, const WeightBounds&);
  void (*place)(ConvPlan&, const ConvLayer&, const WeightBounds&);
  void (*pack)(const ConvLayer&, const ConvPlan&, std::byte*);
};

/// Only the planners of the list's kernels are compiled.
template <class List>
struct KernelPlanners;

template <class... Kernels>
struct KernelPlanners<boost::mp11::mp_list<Kernels...>> {
  static constexpr KernelPlanner all[sizeof...(Kernels)] = {
      {id_of<Kernels>, AlgorithmPlanner<Kernels::algorithm>::applies,
       AlgorithmPlanner<Kernels::algorithm>::fit, AlgorithmPlanner<Kernels::algorithm>::place,
       AlgorithmPlanner<Kernels::algorithm>::template pack<Kernels::dot>}...};

  static constexpr const KernelPlanner& of(const ConvKernelId& kernel) {
    std::size_t at = 0;
    while (at < sizeof...(Kernels) && all[at].kernel != kernel) ++at;
    ARMQ_ASSERT(at < sizeof...(Kernels));
    return all[at];
  }
};

[[gnu::cold]] constexpr void set_axes(ConvPlan& plan, const ConvLayer& layer) {
  const ConvGeometry& geometry = layer.geometry;
  const Shape output = geometry.output(), input_strides = dense_strides(geometry.input);
  const Shape strides = layer.output_strides.empty() ? dense_strides(output) : layer.output_strides;
  const Index rank = geometry.window.size();
  plan.output.strides[conv_axes - 1] = strides[rank];
  plan.layer.axes[conv_axes - 1].input_stride = input_strides[rank];
  Index even_stride = strides[rank];
  for (Index from = rank; from >= 0; --from) {
    const Index to = from == 0 ? 0 : conv_axes - 1 - (rank - from);
    const WindowAxis window = from == 0 ? WindowAxis{} : geometry.window[from - 1];
    plan.layer.axes[to] = {geometry.input[from], output[from],  window.size,        window.stride,
                           window.dilation,      window.before, input_strides[from]};
    plan.output.extents[to] = output[from];
    plan.output.strides[to] = strides[from];
    plan.output.even &= output[from] == 1 || strides[from] == even_stride;
    even_stride *= output[from];
  }
  for (Index at = 0; at < conv_axes; ++at) plan.axes[at] = {plan.layer.axes[at]};
}

/// All that does not depend on the kernel.
[[gnu::cold]] constexpr ConvPlan plain_plan(const ConvLayer& layer, Isa isa) {
  const ConvGeometry& geometry = layer.geometry;
  ConvPlan plan;
  plan.isa = isa;
  plan.kernel.input_type = layer.input_type;
  plan.reproducible = layer.reproducible && layer.input_type == DType::float32;
  plan.local_bound = layer.local_bound && layer.input_type == DType::float32;
  plan.threads = layer.input_type == DType::float32 ? 1 : layer.threads;
  plan.macs = element_count(geometry.output()) *
              (element_count(geometry.weights()) / geometry.output_channels);
  plan.layer.input_channels = geometry.input.back();
  plan.layer.input_elements = element_count(geometry.input);
  plan.layer.groups = geometry.groups;
  plan.layer.output_channels = geometry.output_channels;
  plan.layer.input_zero_point = geometry.input_zero_point;
  plan.layer.weight_zero_point = geometry.weight_zero_point;
  set_axes(plan, layer);
  plan.output.epilogue = plain_epilogue(layer);
  return plan;
}

/// One item, with the weights as they lie and room for all the sums.
[[gnu::cold]] constexpr ConvPlan reference_plan(const ConvLayer& layer) {
  const ConvGeometry& geometry = layer.geometry;
  ConvPlan plan = plain_plan(layer, Isa::reference);
  plan.items = 1;
  plan.panels.group_channels = geometry.output_channels;
  place_arrays(plan.output, geometry.output_channels, plan.packed_bytes);
  plan.packed.weights =
      reserve(plan.packed_bytes, element_count(geometry.weights()) * size_of(weight_type(layer)));
  reserve(plan.scratch_bytes, element_count(geometry.output()) * size_of(accumulator_type(layer)));
  return plan;
}

}  // namespace conv_planning

/// Checks a layer, and chooses the fastest of the `kernels` that can run it. They are of the
/// `List`.
template <class List = ConvKernelList>
[[gnu::noinline]] constexpr Result<ConvPlan> plan_conv(
    const ConvLayer& layer, Isa isa, std::span<const ConvKernelId> kernels = KernelIds<List>::all) {
  using namespace conv_planning;
  ARMQ_TRY(check_conv<List>(layer));
  if (!has_kernels(isa)) return Error(Errc::unsupported, "armq has no kernels for ", isa);
  if (isa == Isa::reference) return reference_plan(layer);

  ConvPlan plain = plain_plan(layer, isa);
  const WeightBounds bounds = bound_weights(layer, plain.output.epilogue.range);
  simplify_epilogue(plain.output.epilogue, bounds);
  ConvPlan best;
  double least_cycles = 0;
  for (const ConvKernelId& kernel : kernels) {
    if (kernel.input_type != layer.input_type ||
        !has_kernel(describe(isa), kernel.algorithm, kernel.dot))
      continue;
    const KernelPlanner& planner = KernelPlanners<List>::of(kernel);
    ConvPlan plan = plain;
    plan.kernel = kernel;
    plan.seen_zero = staged_zero(plan);
    if (!planner.applies(plan, bounds)) continue;
    const double cycles = planner.fit(plan, bounds);
    if (best.items != 0 && cycles >= least_cycles) continue;
    best = plan;
    least_cycles = cycles;
  }
  if (best.items == 0)
    return Error(Errc::unsupported,
                 "none of the given algorithms can run this layer; the direct one runs any");

  place_arrays(best.output, padded_channels(best), best.packed_bytes);
  KernelPlanners<List>::of(best.kernel).place(best, layer, bounds);
  if (best.scratch_bytes > INT32_MAX)
    return Error(Errc::limit, "the window needs ", best.scratch_bytes,
                 " bytes of scratch memory; the limit is ", INT32_MAX);
  return best;
}

}  // namespace armq::detail
