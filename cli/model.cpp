#include "cli/model.hpp"

#include "cli/formats.hpp"

namespace armq::cli {
namespace {

constexpr detail::Loader loader({formats::read_tosa, formats::read_pt2, formats::read_tflite,
                                 formats::read_onnx});

}  // namespace

Result<Model> load(const std::filesystem::path& path, const LoadOptions& options) {
  return loader.load(path, options);
}

Result<Model> read_model(const std::filesystem::path& path,
                         const detail::reading::Request& request) {
  return loader.load(path, request);
}

Result<Model> read_model(std::span<const std::byte> file, const detail::reading::Request& request,
                         const std::filesystem::path& place) {
  return loader.load(file, request, place);
}

}  // namespace armq::cli
