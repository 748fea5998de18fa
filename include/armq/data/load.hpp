#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "armq/data/data_set.hpp"
#include "armq/formats/load.hpp"

namespace armq {

/// Opens `inputs`, each as an INPUT of the command, and reads the model with the sizes that they
/// need. The samples stay in their files.
inline Result<DataSet> load_with_data(const std::filesystem::path& model,
                                      const std::vector<std::string>& inputs,
                                      const DataOptions& options = {}) {
  const detail::data::ReadModel read = [&](const detail::reading::Request& request) {
    return detail::loader.load(model, request);
  };
  return detail::data::DataSetLoader(read, model.string(), options).load(inputs);
}

}  // namespace armq
