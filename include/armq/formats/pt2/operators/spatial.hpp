#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "armq/formats/pt2/call.hpp"

/// Convolutions, pools and resizing, each for one to three spatial axes.
namespace armq::detail::pt2 {

/// Applies `layer` to the first argument, which PyTorch lets go without its batch axis.
template <class Layer>
ValueId batched(Emitter& b, const Call& c, Index spatial, const Layer& layer) {
  const ValueId data = c.data();
  if (!b.has_rank(data, spatial + 1, spatial + 2)) return ValueId::none;
  if (b.rank(data) == spatial + 2) return layer(data);
  Shape shape = b.shape(data);
  shape.insert(0, 1);
  const ValueId result = layer(b.reshape(data, shape));
  if (!b.ok()) return ValueId::none;
  shape = b.shape(result);
  shape.erase(0);
  return b.reshape(result, shape);
}

inline Window conv_window(Emitter& b, const Call& c, const Shape& filter, bool transposed) {
  const Index spatial = filter.size() - 2;
  const std::string_view named = c.text("padding");
  if (!named.empty() && named != "same" && named != "valid")
    b.invalid("the padding is '", named, "'");
  const Shape stride = c.per_axis("stride", spatial, 1);
  const Shape dilation = c.per_axis("dilation", spatial, 1);
  const Shape padding =
      named.empty() ? c.per_axis("padding", spatial, 0) : Shape::filled(spatial, 0);
  const Shape extra = c.per_axis("output_padding", spatial, 0);
  Window window;
  for (Index i = 0; i < spatial; ++i) {
    WindowAxis axis{filter[2 + i], stride[i], dilation[i], padding[i], padding[i]};
    if (transposed) {
      axis.before = -padding[i];
      axis.after = extra[i] - padding[i];
    } else if (named == "same") {
      axis.before = (axis.reach() - 1) / 2;
      axis.after = axis.reach() / 2;
    }
    window.push_back(axis);
  }
  return window;
}

template <bool Transposed>
Results convolution(Emitter& b, const Call& c) {
  const ValueId weights = c.tensor("weight");
  if (!b.has_rank(weights, 3, 5)) return {};
  const bool transposed = c.flag("transposed", Transposed);
  const attr::Conv conv{conv_window(b, c, b.shape(weights), transposed), c.integer("groups", 1),
                        true};
  return batched(b, c, conv.window.size(), [&](ValueId data) {
    return b.conv(data, weights, c.optional_tensor("bias"), conv,
                  transposed ? Op::conv_transpose : Op::conv);
  });
}

template <Op Kind, Index Spatial>
Results pool(Emitter& b, const Call& c) {
  const Shape size = c.per_axis("kernel_size", Spatial, 0);
  const Shape stride = c.integers("stride").empty() ? size : c.per_axis("stride", Spatial, 1);
  const Shape dilation = c.per_axis("dilation", Spatial, 1);
  const Shape padding = c.per_axis("padding", Spatial, 0);
  attr::Pool pool{.channels_first = true, .divisor = c.integer("divisor_override", 0)};
  for (Index i = 0; i < Spatial; ++i)
    pool.window.push_back({size[i], stride[i], dilation[i], padding[i], padding[i]});
  const compose::PoolOptions options{c.flag("ceil_mode"), c.flag("count_include_pad", true)};
  return batched(b, c, Spatial,
                 [&](ValueId data) { return compose::pool(b, Kind, data, pool, options); });
}

/// Neighbouring cells of an adaptive pool that have one size and one distance: a plain pool.
struct CellRun {
  Index start = 0;
  Index cells = 1;
  WindowAxis window{};

  Index span() const { return (cells - 1) * window.stride + window.size; }
};

inline std::vector<CellRun> cell_runs(Index inputs, Index outputs) {
  std::vector<CellRun> runs;
  for (Index cell = 0; cell < outputs; ++cell) {
    const Index start = cell * inputs / outputs;
    const Index size = ceil_div((cell + 1) * inputs, outputs) - start;
    CellRun* run = runs.empty() || runs.back().window.size != size ? nullptr : &runs.back();
    if (run != nullptr && run->cells == 1 && start > run->start)
      run->window.stride = start - run->start;
    if (run != nullptr && start == run->start + run->cells * run->window.stride)
      ++run->cells;
    else
      runs.push_back({start, 1, {size}});
  }
  return runs;
}

/// Splits `data` into runs along the axis that `window` has reached, and so on for later axes.
/// Pooling one axis after another would round an average more than once.
inline ValueId pool_cells(Emitter& b, Op kind, ValueId data, const Shape& outputs,
                          const Window& window = {}) {
  if (window.size() == outputs.size()) {
    const bool is_point = std::ranges::count(window, WindowAxis{}) == window.size();
    return is_point ? data : b.op(kind, {data}, attr::Pool{window, true});
  }
  const Index axis = 2 + window.size();
  if (!b.spend(outputs[window.size()] * Index{sizeof(CellRun)})) return ValueId::none;
  Values parts;
  for (const CellRun& run : cell_runs(b.shape(data)[axis], outputs[window.size()])) {
    if (!b.spend_nodes(2)) return ValueId::none;
    Window longer = window;
    longer.push_back(run.window);
    parts.push_back(
        pool_cells(b, kind, b.slice(data, axis, run.start, run.span()), outputs, longer));
  }
  return b.concat(parts, axis);
}

/// The last `count` extents of the result.
inline Shape spatial_sizes(const Call& c, Index count) {
  Shape sizes = c.shape();
  while (sizes.size() > count) sizes.erase(0);
  while (sizes.size() < count) sizes.insert(0, 1);
  return sizes;
}

template <Op Kind, Index Spatial>
Results adaptive_pool(Emitter& b, const Call& c) {
  return batched(b, c, Spatial, [&](ValueId data) {
    return pool_cells(b, Kind, data, spatial_sizes(c, Spatial));
  });
}

using Grid = attr::Interpolate::Grid;
using Sample = attr::Interpolate::Sample;

/// The `.vec` overloads have a list of factors; the others have one argument for each axis.
inline std::vector<double> scale_factors(const Call& c) {
  std::vector<double> factors = c.reals("scale_factors");
  for (const char* name : {"scales", "scales_d", "scales_h", "scales_w"})
    if (c.has(name)) factors.push_back(c.real(name));
  return factors;
}

template <Grid Positions, Sample Sampling>
Results upsample(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  if (!b.has_rank(data, 3, 5)) return {};
  attr::Interpolate resize{spatial_sizes(c, b.rank(data) - 2), {}, Positions, Sampling, true};
  const std::vector<double> factors = scale_factors(c);
  if (c.flag("align_corners")) {
    resize.grid = Grid::align_corners;
  } else if (std::ssize(factors) == resize.sizes.size()) {
    for (const double factor : factors) {  // PyTorch copies an axis whose size stays.
      const Index axis = resize.scales.size();
      resize.scales.push_back(resize.sizes[axis] == b.shape(data)[2 + axis] ? 1 : factor);
    }
  } else if (!factors.empty()) {
    return b.invalid("it has ", factors.size(), " scale factors for ", resize.sizes.size(),
                     " axes");
  }
  return b.op(Op::interpolate, {data}, resize);
}

}  // namespace armq::detail::pt2
