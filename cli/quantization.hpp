#pragma once

// The library's quantizer and its files, compiled once.

#include <string>

#include "armq/formats/file_batch.hpp"
#include "armq/quantizer/outcome.hpp"
#include "armq/runtime/samples.hpp"

namespace armq::cli {

/// It calibrates on the fastest kernels here. `target` is a name, or empty.
Result<Quantized> quantize_model(const Model& model, const Samples& samples,
                                 QuantizeOptions options, const std::string& target);

Result<Scheme> read_scheme(const std::string& path);
/// As one text, with its weights in it, and back.
std::string text_of(const Scheme& scheme);
Result<Scheme> parse_scheme(const std::string& text);
Status apply_scheme(Model& model, const Scheme& scheme);
Status apply_gains(Model& model, const Scheme& scheme);

/// The scheme and the page, all or nothing. An empty path is left out.
Status write_quantized(const Quantized& made, const std::string& scheme, const std::string& page,
                       const WriteOptions& options);

std::string text_of(const Quantized& made);
std::string json_of(const Quantized& made);
std::string html_of(const Quantized& made);

}  // namespace armq::cli
