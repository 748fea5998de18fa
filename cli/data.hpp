#pragma once

// The library's calls that open data sets and report on them, compiled once, with zlib where there
// is one.

#include <filesystem>
#include <string>
#include <vector>

#include "armq/data/label_options.hpp"
#include "armq/formats/common/request.hpp"

namespace armq {
struct EvalReport;
}

namespace armq::cli {

Result<DataSet> load_with_data(const std::filesystem::path& model,
                               const std::vector<std::string>& inputs, DataOptions options);
Result<DataSet> load_like(const std::filesystem::path& model, const DataSet& first,
                          const DataOptions& options);

/// `graph` is the model with its default sizes, if there are such.
Result<detail::data::Inputs> open_inputs(const std::vector<detail::reading::DeclaredEnd>& declared,
                                         const Graph* graph, const std::vector<std::string>& inputs,
                                         DataOptions options);

/// The path in PATH:KEY.
std::string path_in(const std::string& argument);

Result<Labels> read_labels(const std::string& path, LabelOptions options);
Result<Labels> labels_of(const StoredArray& array, const LabelOptions& options);
Result<std::vector<std::string>> read_class_names(const std::string& path, Index classes);

std::string text_of(const EvalReport& report);
std::string json_of(const EvalReport& report);
std::string html_of(const EvalReport& report);

}  // namespace armq::cli
