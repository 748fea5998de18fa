#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "armq/core/limits.hpp"
#include "armq/core/result.hpp"
#include "armq/core/tensor.hpp"
#include "armq/formats/detect.hpp"

namespace armq {
namespace detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

/// An element type as NumPy spells it, without its byte order.
struct Element {
  std::string_view code;
  DType dtype;

  constexpr char kind() const { return code[0]; }
  constexpr Index width() const { return code[1] - '0'; }
};

/// The first row with a `DType` says how it is written.
inline constexpr Element elements[] = {
    {"f4", DType::float32}, {"f2", DType::float32}, {"f8", DType::float32}, {"b1", DType::boolean},
    {"i1", DType::int8},    {"i2", DType::int16},   {"i4", DType::int32},   {"i8", DType::int64},
    {"u1", DType::uint8},   {"u2", DType::uint16},  {"u4", DType::int64},   {"u8", DType::int64},
    {"i1", DType::int4},    {"i8", DType::int48}};

struct Header {
  Element element;
  bool big_endian;
  bool fortran_order;
  Shape shape;

  /// Whether the elements have the very bytes of a `Tensor`.
  bool is_native() const {
    return !big_endian && !fortran_order && element.width() == size_of(element.dtype) &&
           element.code != "b1" && element.code != "u8";
  }
};

/// The header is a Python dictionary of three literals. It is parsed, never evaluated.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Result<Header> parse() {
    if (!take("{")) return malformed();
    while (!take("}")) {
      ARMQ_TRY(entry());
      if (!take(",") && !peek("}")) return malformed();
    }
    if (!type_ || !fortran_order_ || !shape_) return malformed();
    std::string_view code = *type_;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O'))
      return Error(Errc::unsupported, "the array holds pickled Python objects, which armq never "
                                      "loads; save an array of numbers");
    for (const Element& element : elements)
      if (element.code == code)
        return Header{element, type_->starts_with('>'), *fortran_order_, *shape_};
    return Error(Errc::unsupported, "the array's type is '", type_->substr(0, 16),
                 "'; save it as bool, integers, float16, float32 or float64");
  }

 private:
  static Error malformed() { return Error(Errc::invalid, "the .npy header is damaged"); }

  bool peek(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!peek(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> string() {
    if (!peek("'") && !peek("\"")) return std::nullopt;
    const std::size_t end = rest_.find(rest_[0], 1);
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Status entry() {
    const auto key = string();
    if (!take(":")) return malformed();
    if (key == "shape") return extents();
    if (key == "descr" && peek("["))
      return Error(Errc::unsupported, "the array has named fields; save an array of numbers");
    if (key == "descr")
      type_ = string();
    else if (key == "fortran_order" && take("True"))
      fortran_order_ = true;
    else if (key == "fortran_order" && take("False"))
      fortran_order_ = false;
    else
      return malformed();
    return {};
  }

  Status extents() {
    if (!take("(")) return malformed();
    shape_.emplace();
    while (!take(")")) {
      Index extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) return malformed();
      if (shape_->size() == max_rank)
        return Error(Errc::limit, "the array has more than ", max_rank, " axes");
      shape_->push_back(extent);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // Python 2 wrote it.
      if (!take(",") && !peek(")")) return malformed();
    }
    return {};
  }

  std::string_view rest_;
  std::optional<std::string_view> type_;
  std::optional<bool> fortran_order_;
  std::optional<Shape> shape_;
};

inline std::uint64_t load_bits(const std::byte* at, Index width, bool big_endian) {
  std::uint64_t bits = 0;
  for (Index i = 0; i < width; ++i)
    bits = bits << 8 | std::to_integer<std::uint64_t>(at[big_endian ? i : width - 1 - i]);
  return bits;
}

inline double real_of(std::uint64_t bits, Index width) {
  if (width == 8) return std::bit_cast<double>(bits);
  if (width == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const auto exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude =
      (fraction + (exponent > 0 ? 1024 : 0)) * math::power_of_two(std::max(exponent, 1) - 25);
  if (exponent == 31)
    magnitude = fraction == 0 ? math::infinity : std::numeric_limits<double>::quiet_NaN();
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

/// Reads the elements one by one, in any order, byte order and width.
inline Status convert(const Header& header, const std::byte* data, Tensor& tensor) {
  const Index width = header.element.width();
  const char kind = header.element.kind();
  Shape strides = dense_strides(header.shape);
  if (header.fortran_order)
    for (Index axis = 0; axis < strides.size(); ++axis)
      strides[axis] = element_count(header.shape, 0, axis);

  Shape position = Shape::filled(strides.size(), 0);
  Index at = 0;
  do {
    Index from = 0;
    for (Index axis = 0; axis < strides.size(); ++axis) from += position[axis] * strides[axis];
    const std::uint64_t bits = load_bits(data + from * width, width, header.big_endian);
    if (kind == 'u' && bits > INT64_MAX)
      return Error(Errc::unsupported, "the array holds ", bits, ", which is beyond int64");
    if (kind == 'f')
      tensor.set(at++, real_of(bits, width));
    else
      tensor.set(at++, kind == 'b' && bits != 0 ? 1 : bits);
  } while (advance(position, header.shape));
  return {};
}

inline Error not_an_array(std::string_view file) {
  if (file.empty()) return Error(Errc::invalid, "the file is empty");
  if (file.starts_with(lfs_mark)) return Error(Errc::unsupported, "this is ", lfs_advice);
  if (file.starts_with("PK\x03\x04"))
    return Error(Errc::unsupported, "this is an archive (.npz or .pt), not a .npy file; save each "
                                    "array by itself with numpy.save");
  return Error(Errc::invalid, "this is not a .npy file; save the array with numpy.save");
}

/// The text of the header. The elements follow it.
inline Result<std::span<const std::byte>> header_bytes(std::span<const std::byte> file) {
  constexpr std::size_t version_at = 6, size_at = 8;
  if (!as_text(file).starts_with(magic)) return not_an_array(as_text(file));
  const Error cut_short(Errc::invalid, "the file is cut short within its header");
  if (file.size() < size_at + 4) return cut_short;
  const int version = std::to_integer<int>(file[version_at]);
  if (version < 1 || version > 3)
    return Error(Errc::unsupported, "the .npy version is ", version, "; armq reads 1 to 3");
  const Index width = version == 1 ? 2 : 4;
  const auto size = static_cast<std::size_t>(load_bits(&file[size_at], width, false));
  const auto rest = file.subspan(size_at + static_cast<std::size_t>(width));
  if (size > rest.size()) return cut_short;
  return rest.first(size);
}

inline Result<Header> header_of(std::span<const std::byte> file) {
  ARMQ_LET(text, header_bytes(file));
  return HeaderParser(as_text(text)).parse();
}

/// All of a file but its elements.
inline Text header_for(DType dtype, const Shape& shape) {
  constexpr std::size_t prefix = 10, alignment = 64;
  const Element element = *std::ranges::find(elements, dtype, &Element::dtype);
  Text header = concat("{'descr': '", element.width() == 1 ? '|' : '<', element.code,
                       "', 'fortran_order': False, 'shape': (");
  for (Index axis = 0; axis < shape.size(); ++axis) header << (axis > 0 ? ", " : "") << shape[axis];
  header << (shape.size() == 1 ? ",), }" : "), }");
  while ((prefix + header.view().size() + 1) % alignment != 0) header << ' ';
  header << '\n';

  const std::size_t size = header.view().size();
  return concat(magic, '\1', '\0', static_cast<char>(size % 256), static_cast<char>(size / 256),
                header);
}

}  // namespace detail::npy

/// An array as NumPy saves it, in any element order and byte order. float16 and float64 become
/// float32; uint32 and uint64 become int64.
inline Result<Tensor> read_npy(std::span<const std::byte> bytes) {
  namespace npy = detail::npy;
  ARMQ_LET(text, npy::header_bytes(bytes));
  ARMQ_LET(header, npy::HeaderParser(detail::as_text(text)).parse());
  const Shape& shape = header.shape;
  if (!detail::has_at_most(shape, detail::limits::tensor_elements) &&
      !detail::is_empty_within(shape, detail::limits::tensor_elements))
    return Error(Errc::limit, "the array of shape ", shape, " has more than ",
                 detail::limits::tensor_elements, " elements");

  const npy::Element element = header.element;
  const std::span<const std::byte> data(text.data() + text.size(), bytes.data() + bytes.size());
  const std::int64_t size = std::int64_t{element_count(shape)} * element.width();
  if (std::ssize(data) != size)
    return Error(Errc::invalid, "an array of shape ", shape, " takes ", size,
                 " bytes, but the file has ", data.size(), " after its header");

  Tensor tensor(element.dtype, shape);
  if (size == 0) return tensor;
  if (!header.is_native())
    ARMQ_TRY(npy::convert(header, data.data(), tensor));
  else
    std::memcpy(tensor.bytes().data(), data.data(), data.size());
  return tensor;
}

/// The bytes that `numpy.save` would write. int4 is written as int8, and int48 as int64.
inline std::vector<std::byte> write_npy(const Tensor& tensor) {
  const Text start = detail::npy::header_for(tensor.dtype(), tensor.shape());
  std::vector<std::byte> bytes(start.view().size() + tensor.bytes().size());
  std::memcpy(bytes.data(), start.view().data(), start.view().size());
  std::copy_n(tensor.bytes().data(), tensor.bytes().size(), bytes.data() + start.view().size());
  return bytes;
}

}  // namespace armq
