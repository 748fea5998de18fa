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

constexpr void tally_finish(Tally& tally, const compact::ConvJob& job, Isa isa) {
  const compact::ConvForm& form = job.form;
  const double pixels = pixels_of(job.sweep) * times(job.groups);
  const double outputs = pixels * times(job.outputs);
  const double vectors = pixels * times(job.outputs / lanes_of(isa));
  const double ragged = pixels * times(job.outputs % lanes_of(isa));
  if (form.has_table) tally.add("finish_table", outputs);
  if (form.output == DType::float32) {
    tally.add("finish_float", (vectors + ragged) * times(form.adds_residual ? 3 : 1));
  } else if (form.in_lanes) {
    tally.add("finish_vector", vectors);
    tally.add("finish_ragged", ragged);
    if (form.clamps) tally.add("finish_clamp", vectors);
    if (form.factors.raises) tally.add("finish_raise", vectors);
    if (form.factors.twice && !form.factors.rectified) tally.add("finish_sign", vectors);
  } else {
    tally.add(form.rescales ? Term("finish_wide") : Term("finish_sum"), outputs);
  }
  if (!form.adds_residual || form.output == DType::float32) return;
  tally.add("residual_vector", form.adds_in_lanes ? vectors : 0);
  tally.add("residual_element", form.adds_in_lanes ? ragged : outputs);
}

constexpr void tally_depthwise(Tally& tally, const compact::ConvJob& job, double blocks) {
  const bool is_real = job.form.input == DType::float32;
  tally.add("depthwise_pixel", pixels_of(job.sweep));
  tally.add("depthwise_border", border_pixels_of(job.sweep));
  tally.add("depthwise_border_tap", border_pixels_of(job.sweep) * times(job.sweep.taps()));
  tally.add(is_real ? Term("depthwise_block_float") : Term("depthwise_block"), blocks);
  tally.add(is_real ? Term("depthwise_products_float") : Term("depthwise_products"),
            blocks * times(job.depth_blocks));
}

constexpr void tally_patches(Tally& tally, const compact::ConvJob& job, Isa isa) {
  const compact::Sweep& sweep = job.sweep;
  const Index adjacent = job.form.scattered ? 1 : sweep.x.size;
  const Index pixel = job.inputs * size_of(job.form.input), run = adjacent * pixel;
  const double patches = pixels_of(sweep) * times(job.groups);
  const double runs = patches * times(sweep.taps() / adjacent);
  const bool by_bytes = isa != Isa::helium && pixel % 4 != 0;
  tally.add("patch", patches);
  tally.add("patch_run", runs);
  tally.add(by_bytes ? Term("patch_byte") : Term("patch_vector"),
            runs * times(by_bytes ? run : ceil_div(run, 16)));
  tally.add("patch_border", border_pixels_of(sweep) * times(job.groups));
}

constexpr void tally_job(Tally& tally, const compact::ConvJob& job, Isa isa) {
  const compact::ConvForm& form = job.form;
  const bool is_depthwise = form.algorithm == compact::Algorithm::depthwise;
  const double pixels = pixels_of(job.sweep) * times(job.groups);
  const double blocks =
      pixels * times(job.padded / compact::blocking(isa, form.input, is_depthwise).channels);
  tally.add("conv", 1);
  tally_finish(tally, job, isa);
  if (is_depthwise) return tally_depthwise(tally, job, blocks);
  if (form.algorithm == compact::Algorithm::patches) tally_patches(tally, job, isa);

  const double products = blocks * times(job.depth_blocks);
  if (form.input == DType::float32) {
    tally.add("conv_pixel_float", pixels);
    tally.add("conv_block_float", blocks);
    return tally.add("conv_products_float", products);
  }
  tally.add("conv_pixel", pixels);
  tally.add(form.wide ? Term("conv_block_wide") : Term("conv_block"), blocks);
  tally.add(form.input == DType::int16 ? Term("conv_products_int16") : Term("conv_products"),
            products);
  if (form.weights == compact::WeightForm::nibbles) tally.add("conv_nibbles", products);
  if (form.weights != compact::WeightForm::offset_bytes) return;
  tally.add("conv_offset_input", pixels * times(job.sweep.taps(), job.inputs));
  tally.add("conv_offset_output", pixels * times(job.outputs));
}

}  // namespace armq::detail::firmware
