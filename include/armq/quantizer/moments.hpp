#pragma once

// The second pass over the samples: the means and covariances of what each filter multiplies.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "armq/quantizer/probes.hpp"

namespace armq::detail::quantizer {

/// Gives the real that a float's nearest code stands for.
class Rounder {
 public:
  explicit Rounder(const Quantization& codes)
      : scale_(static_cast<float>(codes.scale)),
        least_(static_cast<float>(codes.min - codes.zero_point)),
        most_(static_cast<float>(codes.max - codes.zero_point)) {}

  float operator()(float x) const {
    constexpr float whole = 0x1.8p23F;  // A sum with it has no fraction.
    return (std::clamp(x * inverse_, least_, most_) + whole - whole) * scale_;
  }

 private:
  float scale_, inverse_ = 1 / scale_, least_, most_;
};

/// A patch is what a filter's rows multiply for one output position: a column for each weight of a
/// row, in each group. A group's columns are cut into blocks, between which nothing is measured.
struct Moments {
  static constexpr std::size_t widest = 512;

  std::size_t blocks = 0, width = 0;  ///< In one group. The last block ends in zeros.
  std::size_t patches = 0;
  std::vector<double> means{};          ///< [groups, blocks * width].
  std::vector<double> rounded_means{};  ///< The same of the data's codes.
  std::vector<float> covariances{};     ///< [groups, blocks, width, width].
};

/// Multiplies blocks of patches by themselves on the kernels, with a plan for each shape.
class Gram {
 public:
  explicit Gram(const Bench& bench) : bench_(&bench) {}

  /// [blocks, patches, width] -> [blocks, width, width]
  Result<Tensor> operator()(const Tensor& patches) {
    const Shape shape = patches.shape();
    auto known = plans_.find({shape[0], shape[2]});
    if (known == plans_.end()) {
      Graph graph;
      Builder b(graph);
      const ValueId x = b.input("patches", DType::float32, shape);
      b.set_outputs({b.op(Op::matmul, {b.transpose(x, {0, 2, 1}), x})});
      ARMQ_LET(plan, bench_->compile(std::move(graph)));
      known = plans_.emplace(std::pair(shape[0], shape[2]), std::move(plan)).first;
    }
    ARMQ_LET(results, run_once(known->second, {&patches, 1}));
    return std::move(results[0]);
  }

 private:
  const Bench* bench_;
  std::map<std::pair<Index, Index>, Plan> plans_;
};

/// Where the patches of one layer lie in its data.
class Patches {
 public:
  Patches(const Graph& graph, const Filter& filter, NodeId layer)
      : is_transposed_(graph.op(layer) == Op::conv_transpose) {
    const Shape data = graph.shape(graph.input(layer)), result = graph.shape(graph.output(layer));
    if (graph.op(layer) == Op::linear) {
      positions_ = {element_count(data) / data.back()};
      strides_ = {data.back()};
      return;
    }
    window_ = graph.get<attr::Conv>(layer).window;
    const Shape strides = dense_strides(data);
    const Index channels = filter.channel_axis(graph);
    channel_stride = extent(strides, channels);
    positions_ = result, sizes_ = data, strides_ = strides;
    for (Shape* shape : {&positions_, &sizes_, &strides_}) shape->erase(channels);
  }

  Index count() const { return element_count(positions_); }

  /// Where the first channel under a tap lies, or -1 in the padding.
  Index offset(Index position, Index tap) const {
    Index found = 0;
    for (Index axis = window_.size(); axis > 0; --axis) {
      const WindowAxis& along = window_[axis - 1];
      const Index at = position % positions_[axis], shift = tap % along.size * along.dilation;
      position /= positions_[axis];
      tap /= along.size;
      Index source = at * along.stride - along.before + shift;
      if (is_transposed_) {
        const Index spread = at - along.before - shift;
        source = spread % along.stride == 0 ? spread / along.stride : -1;
      }
      if (source < 0 || source >= sizes_[axis]) return -1;
      found += source * strides_[axis];
    }
    return found + position * strides_[0];
  }

  std::size_t channel_stride = 1;

 private:
  bool is_transposed_;
  Window window_{};
  Shape positions_, sizes_, strides_;  ///< The batch, and then the spatial axes.
};

/// Sums up the patches of one filter.
class MomentSums {
 public:
  MomentSums(const Filter& filter, std::size_t runs) : filter_(&filter) {
    sums_.blocks = (filter.depth() + Moments::widest - 1) / Moments::widest;
    sums_.width = (filter.depth() + sums_.blocks - 1) / sums_.blocks;
    const std::size_t blocks = filter.groups * sums_.blocks,
                      wanted = std::max<std::size_t>(16 * sums_.width, 2048);
    quota_ = static_cast<Index>((wanted + runs - 1) / runs);
    sums_.means = sums_.rounded_means = std::vector<double>(blocks * sums_.width);
    sums_.covariances.resize(blocks * sums_.width * sums_.width);
    pending_ = Tensor(DType::float32,
                      {static_cast<Index>(blocks), batch, static_cast<Index>(sums_.width)});
    for (std::size_t tap = 0; tap < filter.taps; ++tap)
      for (std::size_t channel = 0; channel < filter.groups * filter.inputs; ++channel) {
        const std::size_t column = channel / filter.inputs * sums_.blocks * sums_.width +
                                   filter.column_of(channel % filter.inputs, tap);
        places_.push_back(
            {column, column / sums_.width * batch * sums_.width + column % sums_.width});
      }
  }

  /// Takes positions from all over the data, and others each time.
  Status add(const Patches& patches, std::span<const float> data, const Quantization& codes,
             Gram& gram) {
    for (Index taken = 0; taken < std::min(quota_, patches.count()); ++taken) {
      const Index drawn = scattered(sums_.patches, patches.count());
      add_patch(patches, patches.count() <= quota_ ? taken : drawn, data, codes);
      if (++sums_.patches % batch == 0) ARMQ_TRY(flush(batch, gram));
    }
    return {};
  }

  Result<Moments> finish(Gram& gram) && {
    if (sums_.patches % batch != 0) ARMQ_TRY(flush(sums_.patches % batch, gram));
    const auto count = static_cast<double>(std::max<std::size_t>(sums_.patches, 1));
    const std::size_t width = sums_.width;
    centres_.resize(sums_.means.size());
    for (std::size_t i = 0; i < centres_.size(); ++i) {
      sums_.means[i] /= count;
      sums_.rounded_means[i] /= count;
    }
    const auto drift = [&](std::size_t i) { return sums_.means[i] - centres_[i]; };
    for (std::size_t i = 0; i < centres_.size(); ++i)
      for (std::size_t j = 0, first = i / width * width; j < width; ++j) {
        float& covariance = sums_.covariances[i * width + j];
        covariance = static_cast<float>(covariance / count - drift(i) * drift(first + j));
      }
    return std::move(sums_);
  }

 private:
  static constexpr std::size_t batch = 128;

  struct Place {
    std::size_t column, pending;
  };

  void add_patch(const Patches& patches, Index position, std::span<const float> data,
                 const Quantization& codes) {
    const Rounder rounded(codes);
    float* const row = &floats_of(pending_)[sums_.patches % batch * sums_.width];
    const std::size_t channels = filter_->groups * filter_->inputs;
    for (std::size_t tap = 0; tap < filter_->taps; ++tap) {
      const Index offset = patches.offset(position, static_cast<Index>(tap));
      for (std::size_t channel = 0; channel < channels; ++channel) {
        const float x =
            offset < 0 ? 0
                       : data[static_cast<std::size_t>(offset) + channel * patches.channel_stride];
        const Place& place = places_[tap * channels + channel];
        row[place.pending] = x;
        sums_.means[place.column] += x;
        sums_.rounded_means[place.column] += rounded(x);
      }
    }
  }

  /// Products are taken about the first patches' means, since float32 would lose a small variance
  /// beside a large mean.
  Status flush(std::size_t patches, Gram& gram) {
    if (centres_.empty())
      for (const double sum : sums_.means)
        centres_.push_back(static_cast<float>(sum / static_cast<double>(patches)));
    float* x = floats_of(pending_).data();
    for (std::size_t first = 0; first < centres_.size(); first += sums_.width)
      for (std::size_t patch = 0; patch < batch; ++patch)
        for (std::size_t j = 0; j < sums_.width; ++j, ++x)
          *x = patch < patches ? *x - centres_[first + j] : 0;
    ARMQ_LET(products, gram(pending_));
    std::ranges::transform(sums_.covariances, floats_of(products), sums_.covariances.begin(),
                           std::plus());
    return {};
  }

  const Filter* filter_;
  Index quota_ = 0;
  Moments sums_;
  Tensor pending_;             ///< [groups * blocks, batch, width]
  std::vector<Place> places_;  ///< For each tap and channel.
  std::vector<float> centres_;
};

/// For each filter. `codes` are those of the sites.
inline Result<std::vector<Moments>> measure_moments(const Graph& graph, const Sites& sites,
                                                    const std::vector<Scheme::Codes>& codes,
                                                    const Bench& bench, const Runs& runs) {
  struct Reader {
    std::size_t filter;
    Patches patches;
    Quantization codes;
  };
  std::vector<MomentSums> sums;
  std::vector<Reader> readers;
  std::vector<Probe> probes;
  for (const Filter& filter : sites.filters) {
    for (const NodeId layer : filter.layers) {
      probes.push_back({layer, 0, readers.size()});
      readers.push_back({sums.size(), Patches(graph, filter, layer),
                         codes[sites.behind(graph, graph.input(layer))].quantization()});
    }
    sums.emplace_back(filter, runs.size());
  }
  if (sums.empty()) return std::vector<Moments>();

  ARMQ_LET(plan, ProbedPlan::make(graph, sites, probes, bench));
  Gram gram(bench);
  Status status;
  const auto watch = [&](std::size_t number, std::span<const float> data) {
    const Reader& reader = readers[number];
    if (status) status = sums[reader.filter].add(reader.patches, data, reader.codes, gram);
  };
  ARMQ_TRY(plan.run(bench, runs, watch, [&](std::size_t at, std::span<std::byte>) {
    bench.report("samples for weights", at + 1, runs.size());
    return status;
  }));
  std::vector<Moments> all;
  for (MomentSums& one : sums) {
    ARMQ_LET(moments, std::move(one).finish(gram));
    all.push_back(std::move(moments));
  }
  return all;
}

}  // namespace armq::detail::quantizer
