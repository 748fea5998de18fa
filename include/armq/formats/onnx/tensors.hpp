#pragma once

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "armq/formats/onnx/messages.hpp"

namespace armq::detail::onnx {

using reading::Stored, reading::to_shape;

inline Result<Stored> stored_type(Index code) {
  constexpr std::pair<Index, Stored> known[] = {
      {1, Stored::float32},  {2, Stored::uint8},    {3, Stored::int8},      {4, Stored::uint16},
      {5, Stored::int16},    {6, Stored::int32},    {7, Stored::int64},     {9, Stored::boolean},
      {10, Stored::float16}, {11, Stored::float64}, {16, Stored::bfloat16}, {21, Stored::uint4},
      {22, Stored::int4}};
  for (const auto& [known_code, stored] : known)
    if (known_code == code) return stored;
  return Error(Errc::unsupported, "the element type ", code, " is unsupported");
}

/// Reads the elements of tensors, from the model or from files in its folder.
class TensorReader {
 public:
  TensorReader(std::filesystem::path folder, reading::Translation& translation)
      : folder_(std::move(folder)), translation_(translation) {}

  ValueId constant(Builder& b, const TensorMessage& message) {
    const Result<Stored> stored = stored_type(message.type);
    const Result<Shape> shape = to_shape(message.extents);
    if (!translation_.check(b, stored) || !translation_.check(b, shape)) return ValueId::none;
    const auto from = [&](std::span<const std::byte> bytes) {
      const ValueId value = translation_.constant(b, *stored, *shape, bytes);
      has_four_bits_[value] = reading::info(*stored).bits == 4;
      return value;
    };
    if (message.is_external) {
      const auto bytes = read_external(message, *stored, *shape);
      return translation_.check(b, bytes) ? from(*bytes) : ValueId::none;
    }
    if (message.raw) return from(std::as_bytes(std::span(*message.raw)));
    return from(pack(message.listed, *stored));
  }

  /// Whether the file gave an int8 constant in four bits.
  bool has_four_bits(ValueId value) const { return has_four_bits_.get(value) != 0; }

 private:
  /// Listed elements as raw data has them.
  static std::vector<std::byte> pack(const std::vector<std::uint64_t>& listed, Stored stored) {
    std::vector<std::byte> bytes;
    for (const std::uint64_t bits : listed)
      for (Index low = 0; low < reading::info(stored).bits; low += 8)
        bytes.push_back(static_cast<std::byte>(bits >> low));
    return bytes;
  }

  static Result<std::int64_t> parse_count(std::string_view text, std::int64_t otherwise) {
    if (text.empty()) return otherwise;
    std::int64_t count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error == std::errc{} && end == text.data() + text.size() && count >= 0) return count;
    return Error(Errc::invalid, "'", text, "' is no offset or length of external data");
  }

  /// The file at `location`, if it lies within the folder once all links are followed.
  Result<std::filesystem::path> locate(std::string_view location) const {
    namespace fs = std::filesystem;
    const Error outside(Errc::invalid, "the external data '", location,
                        "' must be a file within the model's folder");
    if (folder_.empty())
      return Error(Errc::io, "the data is in '", location, "', but the model's folder is unknown");
    if (location.empty() || location.size() > 4096 || location.find('\0') != location.npos)
      return outside;
    const fs::path relative = fs::path(location).lexically_normal();
    if (relative.has_root_path() || *relative.begin() == "..") return outside;

    std::error_code error;
    const fs::path root = fs::canonical(folder_, error);
    fs::path file = error ? fs::path() : fs::canonical(root / relative, error);
    if (error)
      return Error(Errc::io, "cannot open the external data '", location, "': ", error.message());
    const bool within =
        std::mismatch(root.begin(), root.end(), file.begin(), file.end()).first == root.end();
    if (!within || !fs::is_regular_file(file, error)) return outside;
    return file;
  }

  Result<std::vector<std::byte>> read_external(const TensorMessage& message, Stored stored,
                                               const Shape& shape) {
    ARMQ_LET(needed, reading::stored_bytes(stored, shape));
    ARMQ_LET(path, locate(message.location));
    ARMQ_LET(offset, parse_count(message.offset, 0));
    ARMQ_LET(length, parse_count(message.length, needed));
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    const std::int64_t size = file.tellg();
    if (!file) return Error(Errc::io, "cannot open the external data '", message.location, "'");
    if (length != needed || offset > size || length > size - offset)
      return Error(Errc::invalid, "the tensor needs ", needed, " bytes, but names ", length,
                   " at offset ", offset, " of the ", size, " in '", message.location, "'");
    if (length > limits::file_bytes)
      return Error(Errc::limit, "the tensor has more than ", limits::file_bytes, " bytes");
    if (opened_.insert(path).second)
      translation_.allowance.grant_for(
          static_cast<std::size_t>(std::min(size, limits::file_bytes)));

    std::vector<std::byte> bytes(static_cast<std::size_t>(length));
    if (!file.seekg(offset).read(reinterpret_cast<char*>(bytes.data()), length))
      return Error(Errc::io, "cannot read the external data '", message.location, "'");
    return bytes;
  }

  std::filesystem::path folder_;
  reading::Translation& translation_;
  IdMap<ValueId, char> has_four_bits_;
  std::set<std::filesystem::path> opened_;
};

}  // namespace armq::detail::onnx
