#include "cli/data.hpp"

#include "armq/analysis/eval/html_report.hpp"
#include "armq/analysis/eval/reports.hpp"
#include "armq/data/data_set.hpp"
#include "armq/data/labels.hpp"
#include "cli/model.hpp"

#if defined(ARMQ_HAS_ZLIB)
#include "armq/data/zlib.hpp"
#endif

namespace armq::cli {
namespace {

#if defined(ARMQ_HAS_ZLIB)
constexpr Inflate inflate = inflate_with_zlib;
#else
constexpr Inflate inflate = nullptr;
#endif

detail::data::ReadModel reader_of(const std::filesystem::path& model) {
  return [&model](const detail::reading::Request& request) { return read_model(model, request); };
}

}  // namespace

Result<DataSet> load_with_data(const std::filesystem::path& model,
                               const std::vector<std::string>& inputs, DataOptions options) {
  options.inflate = inflate;
  return detail::data::DataSetLoader(reader_of(model), model.string(), options).load(inputs);
}

Result<DataSet> load_like(const std::filesystem::path& model, const DataSet& first,
                          const DataOptions& options) {
  return detail::data::DataSetLoader(reader_of(model), model.string(), options).load_like(first);
}

Result<detail::data::Inputs> open_inputs(const std::vector<detail::reading::DeclaredEnd>& declared,
                                         const Graph* graph, const std::vector<std::string>& inputs,
                                         DataOptions options) {
  options.inflate = inflate;
  return detail::data::opener_of(declared, graph, inputs, options)();
}

std::string path_in(const std::string& argument) {
  return detail::data::Argument::parse(argument).path;
}

Result<Labels> read_labels(const std::string& path, LabelOptions options) {
  options.inflate = inflate;
  return armq::read_labels(path, options);
}

Result<Labels> labels_of(const StoredArray& array, const LabelOptions& options) {
  return armq::labels_of(array, options);
}

Result<std::vector<std::string>> read_class_names(const std::string& path, Index classes) {
  return armq::read_class_names(path, classes);
}

std::string text_of(const EvalReport& report) { return armq::text_of(report); }
std::string json_of(const EvalReport& report) { return armq::json_of(report); }
std::string html_of(const EvalReport& report) { return armq::html_of(report); }

}  // namespace armq::cli
