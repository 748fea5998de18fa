#pragma once

// The library's calls that open data sets, compiled once, with zlib where there is one.

#include <filesystem>
#include <string>
#include <vector>

#include "armq/data/options.hpp"

namespace armq::cli {

Result<DataSet> load_with_data(const std::filesystem::path& model,
                               const std::vector<std::string>& inputs, DataOptions options);

}  // namespace armq::cli
