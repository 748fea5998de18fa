#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "armq/graph/model.hpp"
#include "armq/runtime/samples.hpp"

namespace armq {

/// Gives the `size` bytes that a raw DEFLATE stream holds. <armq/data/zlib.hpp> has one.
using Inflate = std::shared_ptr<ByteSource> (*)(std::shared_ptr<ByteSource> deflated,
                                                std::int64_t size);

struct DataOptions {
  Inflate inflate = nullptr;  ///< Without it, a compressed .npz file is refused.
  bool codes = false;         ///< As in `SampleOptions`.
  bool keep_state = false;    ///< The samples will run in turn, so they are not made a batch.
  /// The samples in a run, where a dynamic batch is proved to keep them apart. With 0, a small
  /// batch stays whole, and a large one gets pieces that suit the cache.
  Index piece = 0;
  std::string signature{};  ///< Of a .tflite file.
  std::string labels{};     ///< A file that is no sample, even if it lies in their folder.
  /// Changes the model once it has its sizes, before the samples are fitted to it.
  std::function<Status(Model&)> prepare{};
};

namespace detail::data {

/// The arrays for a model's inputs, in its order.
struct Inputs {
  std::vector<StoredArray> arrays;
  std::vector<std::string> names{};         ///< Of the inputs; a signature's where there is one.
  std::vector<std::string> files{};         ///< All that they are read from.
  std::vector<std::string> sample_names{};  ///< The files of the first folder.
  std::string joined{};                     ///< A folder whose files' batches are joined, if any.
  std::vector<Quantization> scales{};       ///< As in `SampleOptions`.
};

/// Each call gives sources of their own.
using Opener = std::function<Result<Inputs>()>;

}  // namespace detail::data

/// A model with the sizes that its data need, and those data.
struct DataSet {
  Model model;
  Samples samples;
  std::vector<StoredArray> arrays{};        ///< One for each input.
  std::vector<std::string> files{};         ///< All that the samples are read from.
  std::vector<std::string> sample_names{};  ///< The file of each sample, if a folder has them.
  detail::data::Opener open_again{};
};

}  // namespace armq
