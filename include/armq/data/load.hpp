#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "armq/data/data_set.hpp"
#include "armq/formats/load.hpp"

namespace armq {
namespace detail::data {

inline ReadModel reader_of(const std::filesystem::path& model) {
  return [&model](const reading::Request& request) { return loader.load(model, request); };
}

}  // namespace detail::data

/// Opens `inputs`, each as an INPUT of the command, and reads the model with the sizes that they
/// need. The samples stay in their files.
inline Result<DataSet> load_with_data(const std::filesystem::path& model,
                                      const std::vector<std::string>& inputs,
                                      const DataOptions& options = {}) {
  namespace data = detail::data;
  return data::DataSetLoader(data::reader_of(model), model.string(), options).load(inputs);
}

/// Reads another form of a network for the same data, which it opens again. Codes stand for the
/// same real values as in `first`.
inline Result<DataSet> load_like(const std::filesystem::path& model, const DataSet& first,
                                 const DataOptions& options = {}) {
  namespace data = detail::data;
  return data::DataSetLoader(data::reader_of(model), model.string(), options).load_like(first);
}

}  // namespace armq
