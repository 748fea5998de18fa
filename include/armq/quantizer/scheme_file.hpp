#pragma once

// A scheme as a JSON file, with the codes of large weights in a file beside it. docs/quantize.md
// has the format.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/terminal.hpp"
#include "armq/formats/file.hpp"
#include "armq/formats/json_document.hpp"
#include "armq/quantizer/scheme.hpp"

namespace armq {
namespace detail::scheme_file {

inline constexpr std::int64_t format = 1;
inline constexpr std::size_t most_inline_bytes = std::size_t{64} << 10;

inline std::string hex_of(std::span<const std::byte> bytes) {
  std::string digits;
  for (const std::byte byte : bytes) digits += hex_escape(static_cast<char>(byte)).view().substr(2);
  return digits;
}

/// FNV-1a, in 16 digits.
inline std::string checksum_of(std::initializer_list<std::span<const std::byte>> parts) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::span<const std::byte> part : parts)
    for (const std::byte byte : part)
      hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  return hex_of(std::as_bytes(std::span(&hash, 1)));
}

/// Of all that was worked out together with the codes.
inline std::string checksum_of(const Scheme::Layer& layer) {
  const auto bytes = [](const std::vector<float>& numbers) {
    return std::as_bytes(std::span(numbers));
  };
  return checksum_of({layer.codes.bytes(), bytes(layer.scales), bytes(layer.gains.inputs),
                      bytes(layer.gains.outputs)});
}

inline std::string string_text(std::string_view name) {
  std::string text = "\"";
  for (const char c : printable(name)) text += words(c == '"' || c == '\\' ? "\\" : "", c);
  return text + '"';
}

/// The fewest digits that give the same number again. JSON has no negative zero among its integers.
template <class Real>
std::string number_text(Real number) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), number + 0).ptr};
}

inline std::string list_text(std::string_view key, const std::vector<float>& numbers) {
  std::string text;
  for (const float number : numbers) text += (text.empty() ? "" : ", ") + number_text(number);
  return text.empty() ? text : words(",\n      \"", key, "\": [") + text + ']';
}

/// A line for each tensor, so that it is easy to find and to edit. `weights` is the last value.
inline std::string text_of(const Scheme& scheme, const std::string& weights) {
  std::string text =
      words("{\n  \"format\": ", format, ",\n  \"unrolled\": ", scheme.unrolled ? "true" : "false",
            ",\n  \"tensors\": {");
  std::string_view separator = "\n    ";
  for (const auto& [name, dtype, scale, zero_point] : scheme.tensors)
    text += words(std::exchange(separator, ",\n    "), string_text(name), R"(: {"type": ")", dtype,
                  R"(", "scale": )", number_text(scale), ", \"zero_point\": ", zero_point, '}');
  text += "\n  },\n  \"layers\": {";
  separator = "\n    ";
  std::size_t offset = 0;
  for (const Scheme::Layer& layer : scheme.layers) {
    text +=
        words(std::exchange(separator, ",\n    "), string_text(layer.name),
              ": {\n      \"type\": \"int8\", \"zero_point\": 0, \"shape\": ", layer.codes.shape(),
              ", \"offset\": ", offset, ",\n      \"checksum\": \"", checksum_of(layer),
              R"(", "fingerprint": )", number_text(layer.fingerprint));
    text += list_text("scales", layer.scales) + list_text("bias", layer.bias) +
            list_text("input_gains", layer.gains.inputs) +
            list_text("output_gains", layer.gains.outputs) + "\n    }";
    offset += layer.codes.bytes().size();
  }
  return text + "\n  },\n  \"weights\": " + weights + "\n}\n";
}

inline std::vector<std::byte> codes_in(const Scheme& scheme) {
  std::vector<std::byte> codes;
  for (const Scheme::Layer& layer : scheme.layers)
    codes.insert(codes.end(), layer.codes.bytes().begin(), layer.codes.bytes().end());
  return codes;
}

inline std::string inline_weights(std::span<const std::byte> codes) {
  return R"({"hex": ")" + hex_of(codes) + "\"}";
}

/// The file of the codes is named for what it holds, so it never replaces one that another scheme
/// needs.
inline Status add_to(FileBatch& batch, const std::filesystem::path& path, const Scheme& scheme) {
  const std::vector<std::byte> codes = codes_in(scheme);
  ARMQ_LET(destination, Destination::of(path));
  std::error_code ignored;
  const bool is_stream =
      destination.descriptor || std::filesystem::is_character_file(path, ignored);
  std::string weights;
  if (codes.size() <= most_inline_bytes || is_stream) {
    weights = inline_weights(codes);
  } else {
    const std::string name = "weights-" + checksum_of({codes}) + ".bin";
    ARMQ_TRY(batch.add(destination.place.parent_path() / name, codes));
    weights = R"({"file": ")" + name + "\"}";
  }
  const std::string text = text_of(scheme, weights);
  return batch.add(path, std::as_bytes(std::span(text)));
}

/// Each key once, and none but these.
inline Status check_keys(Json object, std::initializer_list<std::string_view> keys) {
  if (!object.is_object()) return Error(Errc::invalid, "must be an object, in braces");
  std::set<std::string_view> seen;
  for (const Json member : object) {
    if (std::ranges::count(keys, member.key()) == 0)
      return Error(Errc::invalid, "has the key '", member.key(), "', which is not ", one_of(keys));
    if (!seen.insert(member.key()).second)
      return Error(Errc::invalid, "has the key '", member.key(), "' twice");
  }
  return {};
}

inline Result<float> real_of(Json value, std::string_view key, bool is_positive) {
  const double number = value.is_boolean() ? NAN : value.number().value_or(NAN);
  if (std::abs(number) < 0x1p127 && (!is_positive || (number >= 0x1p-100 && number <= 0x1p121)))
    return static_cast<float>(number);
  return Error(Errc::invalid, "'", key, "' must be ",
               is_positive ? "a number from 1e-30 to 1e36" : "a float32 number");
}

inline Result<std::vector<float>> reals_of(Json entry, std::string_view key, bool is_positive) {
  if (entry[key] && !entry[key].is_array())
    return Error(Errc::invalid, "'", key, "' must be a list");
  std::vector<float> numbers;
  for (const Json item : entry[key]) {
    ARMQ_LET(number, real_of(item, key, is_positive));
    numbers.push_back(number);
  }
  return numbers;
}

inline Result<Scheme::Codes> tensor_of(Json entry) {
  ARMQ_TRY(check_keys(entry, {"type", "scale", "zero_point"}));
  const std::string_view type = entry["type"].text();
  if (type != "int8" && type != "int16")
    return Error(Errc::invalid, R"('type' must be "int8" or "int16")");
  const DType dtype = type == "int8" ? DType::int8 : DType::int16;
  ARMQ_LET(scale, real_of(entry["scale"], "scale", true));
  const double zero_point =
      entry["zero_point"].is_boolean() ? NAN : entry["zero_point"].number().value_or(NAN);
  if (zero_point != static_cast<double>(math::saturate(zero_point, min_of(dtype), max_of(dtype))))
    return Error(Errc::invalid, "'zero_point' must be a whole number from ", min_of(dtype), " to ",
                 max_of(dtype));
  return Scheme::Codes{std::string(entry.key()), dtype, scale,
                       static_cast<std::int32_t>(zero_point)};
}

/// `left` is how many bytes no layer has taken yet.
inline Result<Tensor> codes_of(Json entry, std::span<const std::byte> all, std::int64_t& left) {
  Shape shape;
  for (const Json extent : entry["shape"]) {
    if (shape.size() == max_rank) return Error(Errc::invalid, "'shape' has too many axes");
    shape.push_back(
        static_cast<Index>(std::clamp<std::int64_t>(extent.integer().value_or(0), 0, INT32_MAX)));
  }
  const std::int64_t offset = entry["offset"].integer().value_or(-1);
  if (offset < 0 || offset >= std::ssize(all) || left == 0 ||
      !has_at_most(shape, std::min(left, std::ssize(all) - offset)))
    return Error(Errc::invalid, "'shape' and 'offset' do not fit the ", all.size(),
                 " bytes of weights");
  Tensor codes(DType::int8, shape);
  left -= codes.size();
  std::copy_n(all.begin() + offset, codes.size(), codes.bytes().begin());
  return codes;
}

inline Result<Scheme::Layer> layer_of(Json entry, std::span<const std::byte> all,
                                      std::int64_t& left) {
  ARMQ_TRY(check_keys(entry, {"type", "zero_point", "shape", "offset", "checksum", "fingerprint",
                              "scales", "bias", "input_gains", "output_gains"}));
  if (entry["type"].text() != "int8" || entry["zero_point"].number() != 0.0)
    return Error(Errc::invalid, "weights are int8, with a zero point of 0");
  ARMQ_LET(codes, codes_of(entry, all, left));
  ARMQ_LET(scales, reals_of(entry, "scales", true));
  ARMQ_LET(bias, reals_of(entry, "bias", false));
  ARMQ_LET(inputs, reals_of(entry, "input_gains", true));
  ARMQ_LET(outputs, reals_of(entry, "output_gains", true));
  Scheme::Layer layer{std::string(entry.key()), entry["fingerprint"].number().value_or(NAN),
                      std::move(codes),         std::move(scales),
                      std::move(bias),          {std::move(inputs), std::move(outputs)}};
  if (checksum_of(layer) == entry["checksum"].text()) return layer;
  return Error(Errc::invalid, "its codes, scales or gains have changed since they were worked out ",
               "together; of a layer, only the bias can be edited");
}

inline Result<std::vector<std::byte>> bytes_of(std::string_view hex) {
  std::vector<std::byte> bytes;
  for (std::uint8_t byte = 0; !hex.empty(); hex.remove_prefix(2)) {
    if (hex.size() < 2 ||
        std::from_chars(hex.data(), hex.data() + 2, byte, 16).ptr != hex.data() + 2)
      return Error(Errc::invalid, "'hex' must be pairs of hexadecimal digits");
    bytes.push_back(std::byte{byte});
  }
  return bytes;
}

inline Result<std::vector<std::byte>> weights_of(Json entry, const std::filesystem::path& folder,
                                                 Scheme& scheme) {
  ARMQ_TRY(check_keys(entry, {"hex", "file"}));
  if (!entry["file"]) return bytes_of(entry["hex"].text());
  const std::filesystem::path name(entry["file"].text());
  if (folder.empty() || name.empty() || name != name.filename())
    return Error(Errc::invalid, "'file' must name a file in the same folder");
  scheme.files.push_back((folder / name).string());
  return read_file(folder / name);
}

/// Without a `folder`, it must hold its weights itself.
inline Result<Scheme> parse(std::string_view text, const std::filesystem::path& folder) {
  ARMQ_LET(document, JsonDocument::parse(text));
  const Json root = document.root();
  const std::int64_t given = root["format"].integer().value_or(0);
  if (given < 1 || !root["tensors"].is_object() || !root["layers"].is_object())
    return Error(Errc::invalid,
                 "is not from `armq quantize`: it lacks 'format', 'tensors' or 'layers'");
  if (given > format)
    return Error(Errc::unsupported, "has format ", given, ", but this armq reads up to ", format,
                 "; upgrade armq");
  ARMQ_TRY(check_keys(root, {"format", "unrolled", "tensors", "layers", "weights"}));
  if (!root["unrolled"].is_boolean())
    return Error(Errc::invalid, "'unrolled' must be true or false");
  Scheme scheme{root["unrolled"].is_true()};
  for (const Json entry : root["tensors"]) {
    Result<Scheme::Codes> tensor = tensor_of(entry);
    if (!tensor) return tensor.error().at("the tensor '", entry.key(), '\'');
    scheme.tensors.push_back(std::move(*tensor));
  }
  const Result<std::vector<std::byte>> codes = weights_of(root["weights"], folder, scheme);
  if (!codes) return codes.error().at("its weights");
  std::int64_t left = std::ssize(*codes);
  for (const Json entry : root["layers"]) {
    Result<Scheme::Layer> layer = layer_of(entry, *codes, left);
    if (!layer) return layer.error().at("the layer '", entry.key(), '\'');
    scheme.layers.push_back(std::move(*layer));
  }
  return scheme;
}

}  // namespace detail::scheme_file

/// An error starts with the path.
inline Result<Scheme> read_scheme(const std::filesystem::path& path) {
  ARMQ_LET(file, read_file(path, INT32_MAX));
  ARMQ_LET(real, detail::Destination::of(path));
  Result<Scheme> scheme = detail::scheme_file::parse(
      {reinterpret_cast<const char*>(file.data()), file.size()}, real.place.parent_path());
  if (!scheme) return scheme.error().at(path.string());
  scheme->files.insert(scheme->files.begin(), path.string());
  return scheme;
}

/// Both files, or neither.
inline Status write_scheme(const std::filesystem::path& path, const Scheme& scheme,
                           const WriteOptions& options = {}) {
  detail::FileBatch batch(options);
  ARMQ_TRY(detail::scheme_file::add_to(batch, path, scheme));
  return batch.commit();
}

}  // namespace armq
