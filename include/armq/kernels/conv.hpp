#pragma once

// The convolution, without a graph. For the channel `o` of the group `g`, at the output pixel `y`:
//
//   sum = bias[o] + the sum over each tap k and each channel i of the group, of
//       (input[n, y * stride - before + k * dilation, g * I / groups + i] - input_zero_point)
//       * (weights[o, k, i] - weight_zero_point)
//
// Taps outside the input add nothing. The `OutputStage` makes `output[n, y, o]` of the sum.
// docs/kernels-alone.md has the packed layout and the caller's duties.

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "armq/core/fast_math.hpp"
#include "armq/core/result.hpp"
#include "armq/core/view.hpp"
#include "armq/kernels/alone/base.hpp"
#include "armq/kernels/conv/depthwise.hpp"
#include "armq/kernels/conv/direct.hpp"
#include "armq/kernels/conv/outer.hpp"
#include "armq/kernels/conv/pack.hpp"
#include "armq/kernels/conv/run.hpp"
#include "armq/kernels/conv/sliding.hpp"
#include "armq/kernels/conv/winograd.hpp"

namespace armq {
inline namespace ARMQ_ISA_NAMESPACE {

/// One convolution with its packed weights, for the instruction set that the compiler's flags
/// allow. `Precision` is `Fp32`, `Int8` or `A16W8`, and `Rank` counts the spatial axes. `pack`
/// takes the fastest of the `Algorithms`, or of all if none is named. Nothing is compiled for
/// another precision, rank or algorithm, nor for an output type or a residual that `run` is not
/// called with. One that names its algorithms also leaves out the tiles that serve few pixels.
template <class Precision, Index Rank, ConvAlgorithm... Algorithms>
class Conv : public detail::KernelBase {
  static_assert(Rank >= 1 && Rank <= 3, "a convolution has one to three spatial axes");
  ARMQ_REFUSE_FAST_MATH((std::is_same_v<Precision, Fp32>), "A float convolution");

 public:
  using Input = typename Precision::Input;
  using Weight = typename Precision::Weight;
  using Accumulator = typename Precision::Accumulator;

  /// `weights` is `[O, K..., I / groups]`. `bias` has `O` elements, or one, or none.
  static Result<Conv> pack(const ConvGeometry& geometry, std::span<const Weight> weights,
                           std::span<const Accumulator> bias = {}, const OutputStage& stage = {},
                           PackedMemory memory = {}) {
    const detail::ConvLayer layer = layer_of(geometry, weights, bias, stage);
    ARMQ_LET(plan, plan_of(layer));
    if (memory)
      ARMQ_TRY(detail::expect_bytes("packed", *memory, detail::with_slack(plan.packed_bytes)));
    return Conv(layer, plan, memory);
  }

  /// The memory that `pack` needs for the same arguments. Their values matter, as they decide which
  /// shortcuts are exact.
  static Result<Index> packed_bytes(const ConvGeometry& geometry, std::span<const Weight> weights,
                                    std::span<const Accumulator> bias = {},
                                    const OutputStage& stage = {}) {
    ARMQ_LET(plan, plan_of(layer_of(geometry, weights, bias, stage)));
    return detail::with_slack(plan.packed_bytes);
  }

  std::string_view kernel() const { return detail::kernel_name(plan_); }

  template <class Output>
  Status run(View<const Input> input, View<Output> output, std::span<std::byte> scratch,
             Share share = {}) const {
    return run_scoped<false, Output>(input, output, scratch, {}, share);
  }

  /// For an output stage that adds a `residual`, which may be the output itself.
  template <class Output>
  Status run(View<const Input> input, View<Output> output, std::span<std::byte> scratch,
             View<const std::type_identity_t<Output>> residual, Share share = {}) const {
    return run_scoped<true, Output>(input, output, scratch, residual, share);
  }

 private:
  template <class Kernel>
  using IsWanted =
      std::bool_constant<std::is_same_v<typename Kernel::Precision, Precision> &&
                         (sizeof...(Algorithms) == 0 ||
                          ((Kernel::algorithm == Algorithms) || ...)) &&
                         detail::is_worth_compiling(detail::id_of<Kernel>, Rank,
                                                    detail::describe(detail::native_isa))>;
  using Kernels = boost::mp11::mp_copy_if<detail::ConvKernelList, IsWanted>;
  static_assert(!boost::mp11::mp_empty<Kernels>::value,
                "none of these algorithms has a kernel of this precision and rank");

  Conv(const detail::ConvLayer& layer, const detail::ConvPlan& plan, PackedMemory memory)
      : KernelBase(layer.geometry.input, layer.geometry.output(), plan.items, plan.scratch_bytes),
        plan_(plan),
        packed_(plan.packed_bytes, memory) {
    detail::pack_conv<Kernels>(layer, plan,
                               {packed_.data(), static_cast<std::size_t>(plan.packed_bytes)});
  }

  static detail::ConvLayer layer_of(const ConvGeometry& geometry, std::span<const Weight> weights,
                                    std::span<const Accumulator> bias, const OutputStage& stage) {
    return {detail::dtype_of<Input>, geometry, std::as_bytes(weights), std::as_bytes(bias), stage};
  }

  static Result<detail::ConvPlan> plan_of(const detail::ConvLayer& layer) {
    const Index axes = layer.geometry.window.size();
    if (axes != Rank)
      return Error(Errc::invalid, "the window has ", axes, " axes; expected ", Rank);
    if (layer.weights.empty()) return Error(Errc::invalid, "there are no weights");
    return detail::plan_conv<Kernels>(layer, detail::native_isa);
  }

  template <bool Residual, class Output>
  Status run_scoped(View<const Input> input, View<Output> output, std::span<std::byte> scratch,
                    View<const Output> residual, Share share) const {
    const detail::ConvEpilogue& epilogue = plan_.output.epilogue;
    ARMQ_TRY(check_run(input.shape, output.shape, scratch, share));
    ARMQ_TRY(detail::expect_shape("residual", residual.shape,
                                  epilogue.adds_residual ? output.shape : Shape{}));
    const DType type = epilogue.output_type;
    if (detail::dtype_of<Output> != (type == DType::int48 ? DType::int64 : type))
      return Error(Errc::invalid, "the output is ", detail::dtype_of<Output>, "; expected ", type);
    const auto address = [](const void* at) { return reinterpret_cast<std::uintptr_t>(at); };
    if (address(input.begin()) < address(output.end()) &&
        address(output.begin()) < address(input.end()))
      return Error(Errc::invalid, "the output overlaps the input");

    using Scope = detail::convolution::ScopeOf<Output, Residual, sizeof...(Algorithms) == 0>;
    const Range items = items_of(share);
    if (items.first == items.last) return {};
    detail::convolution::Runner<Kernels, Rank, Scope>::run(
        plan_,
        {packed_.data(), input.data, residual.data, output.data, detail::first_aligned(scratch)},
        items.first, items.last);
    return {};
  }

  detail::ConvPlan plan_;
  detail::PackedBytes packed_;
};

}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq
