#pragma once

// Counts the work of kernels/compact/conv.hpp.

#include <algorithm>

#include "armq/firmware/estimate/terms.hpp"
#include "armq/kernels/compact/jobs.hpp"

namespace armq::detail::firmware {

constexpr double pixels_of(const compact::Sweep& sweep) {
  return times(sweep.batch.outputs, sweep.z.outputs, sweep.y.outputs, sweep.x.outputs);
}

/// The outputs whose windows have no padding.
constexpr Index inner_outputs(const compact::Axis& axis) {
  const Index room = axis.inputs + axis.before - (axis.size - 1) * axis.dilation;
  const Index end = std::min(ceil_div(std::max<Index>(room, 0), axis.stride), axis.outputs);
  return std::max<Index>(end - ceil_div(std::max<Index>(axis.before, 0), axis.stride), 0);
}

constexpr double border_pixels_of(const compact::Sweep& sweep) {
  return pixels_of(sweep) - math::unfused(times(sweep.batch.outputs, inner_outputs(sweep.z),
                                                inner_outputs(sweep.y), inner_outputs(sweep.x)));
}

constexpr void tally_finish(Tally& tally, const compact::ConvJob& job) {
  const compact::ConvForm& form = job.form;
  const double outputs = pixels_of(job.sweep) * times(job.groups, job.outputs);
  if (form.in_lanes) {
    tally.add("finish_lanes", outputs);
    if (form.factors.twice && !form.factors.rectified) tally.add("finish_sign", outputs);
  } else {
    tally.add(form.rescales ? Term("finish_scalar") : Term("finish_plain"), outputs);
  }
  if (form.adds_residual)
    tally.add(form.output == DType::float32 ? Term("finish_plain") : Term("finish_residual"),
              outputs);
  if (form.has_table) tally.add("finish_table", outputs);
}

constexpr void tally_job(Tally& tally, const compact::ConvJob& job, Isa isa) {
  const compact::ConvForm& form = job.form;
  const compact::Sweep& sweep = job.sweep;
  const bool is_depthwise = form.algorithm == compact::Algorithm::depthwise;
  const double pixels = pixels_of(sweep) * times(job.groups);
  const double blocks =
      pixels * times(job.padded / compact::blocking(isa, form.input, is_depthwise).channels);
  const double products = blocks * times(job.depth_blocks);
  tally.add("conv", 1);
  tally_finish(tally, job);
  if (is_depthwise) {
    tally.add("depthwise_pixel", pixels);
    tally.add("depthwise_border_tap", border_pixels_of(sweep) * times(sweep.taps()));
    tally.add("depthwise_block", blocks);
    tally.add(form.input == DType::float32 ? Term("depthwise_products_float")
                                           : Term("depthwise_products"),
              products);
    return;
  }
  tally.add("conv_pixel", pixels);
  tally.add("conv_block", blocks);
  tally.add(form.input == DType::float32 ? Term("conv_products_float")
            : form.input == DType::int16 ? Term("conv_products_int16")
                                         : Term("conv_products"),
            products);
  if (form.offset_weights) tally.add("conv_offset_input", pixels * times(sweep.taps(), job.inputs));
  if (form.algorithm != compact::Algorithm::patches) return;
  tally.add("patch", pixels);
  tally.add("patch_row", pixels * times(sweep.taps() / (form.scattered ? 1 : sweep.x.size)));
  tally.add("patch_byte", pixels * times(sweep.taps(), job.inputs, size_of(form.input)));
}

}  // namespace armq::detail::firmware
