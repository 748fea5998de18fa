#pragma once

// `load` without the readers' code, so that a program may compile each reader apart.

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "armq/formats/common/request.hpp"
#include "armq/formats/detect.hpp"
#include "armq/formats/file.hpp"
#include "armq/graph/model.hpp"

namespace armq::detail {

struct Readers {
  using Bytes = std::span<const std::byte>;
  using Request = reading::Request;

  Result<Graph> (*tosa)(Bytes);
  Result<Graph> (*pt2)(Bytes, const Request&);
  Result<Graph> (*tflite)(Bytes, const Request&);
  Result<Graph> (*onnx)(Bytes, const Request&, const std::filesystem::path& place);
};

/// A file that cannot be a model of its size is refused before it is read.
inline Result<std::vector<std::byte>> read_model_file(const std::filesystem::path& path) {
  std::error_code ignored;
  const OpenFile file(std::filesystem::is_regular_file(path, ignored)
                          ? std::fopen(path.string().c_str(), "rb")
                          : nullptr);
  std::string start(8, '\0');
  start.resize(file ? std::fread(start.data(), 1, start.size(), file.get()) : 0);
  const bool may_be_large = has_mark(start, 0, "PK\x03\x04") || has_mark(start, 4, "TFL3");
  return read_file(path, may_be_large ? limits::large_file_bytes : limits::file_bytes);
}

class Loader {
 public:
  constexpr explicit Loader(const Readers& readers) : readers_(readers) {}

  Result<Model> load(const std::filesystem::path& path, const LoadOptions& options) const {
    reading::Findings findings;
    return load(path, reading::Request{options, findings});
  }

  Result<Model> load(const std::filesystem::path& path, const reading::Request& request) const {
    ARMQ_LET(file, read_model_file(path));
    Result<Model> model = load(file, request, path);
    if (!model) return model.error().at(path.string());
    model->name = path.string();
    return model;
  }

  /// `place` is the file that the bytes are from, if any.
  Result<Model> load(Readers::Bytes file, const LoadOptions& options,
                     const std::filesystem::path& place) const {
    reading::Findings findings;
    return load(file, {options, findings}, place);
  }

  Result<Model> load(Readers::Bytes file, const reading::Request& request,
                     const std::filesystem::path& place) const {
    ARMQ_LET(format, detect_format(file));
    request.findings.format = format;
    if (format != Format::tflite && !request.options.signature.empty())
      return Error(Errc::invalid, "only a .tflite file has signatures to choose from");
    const auto translate = [&]() -> Result<Graph> {
      switch (format) {
        case Format::pt2: return readers_.pt2(file, request);
        case Format::tflite: return readers_.tflite(file, request);
        case Format::onnx: return readers_.onnx(file, request, place);
        default: return read_tosa(file, request);
      }
    };
    ARMQ_LET(graph, translate());
    const reading::Findings& found = request.findings;
    Model model{format, std::move(graph), {}, {}, found.signatures, found.signature};
    if (!place.empty()) model.files.push_back(place);
    model.files.insert(model.files.end(), found.data_files.begin(), found.data_files.end());
    return model;
  }

 private:
  /// Its shapes are fixed, so those that are given can only agree with them.
  Result<Graph> read_tosa(Readers::Bytes file, const reading::Request& request) const {
    ARMQ_LET(graph, readers_.tosa(file));
    for (const ValueId input : graph.inputs())
      request.findings.inputs.push_back(
          {std::string(graph.name(input)), graph.dtype(input), graph.shape(input)});
    ARMQ_TRY(sized_inputs(request));
    return std::move(graph);
  }

  Readers readers_;
};

}  // namespace armq::detail
