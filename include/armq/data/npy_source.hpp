#pragma once

// A .npy file of any size, read in parts.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/data/file_source.hpp"
#include "armq/formats/npy.hpp"
#include "armq/runtime/conversion.hpp"

namespace armq::detail::data {

/// Far beyond any disk, and small enough that no count of bytes overflows.
inline constexpr std::int64_t most_elements = std::int64_t{1} << 48;

/// Row-major elements of another width or byte order, as armq holds them. Reads take whole
/// elements.
class DecodedSource final : public ByteSource {
 public:
  DecodedSource(Source stored, const npy::Header& header)
      : ByteSource(element_count(header.shape) * size_of(header.element.dtype)),
        stored_(std::move(stored)),
        header_(header) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    constexpr Index most_at_once = 1 << 14;
    const DType dtype = header_.element.dtype;
    const Index size = size_of(dtype), width = header_.element.width();
    for (std::int64_t at = offset / size; !into.empty();) {
      const Index count = std::min(std::ssize(into) / size, most_at_once);
      buffer_.resize(static_cast<std::size_t>(count * width));
      ARMQ_TRY(stored_->read(at * width, buffer_));
      if (header_.element.code == "f8" && !header_.big_endian) {
        change_elements<double>(buffer_, into, [](double real) { return math::to_float(real); });
      } else {
        Tensor part(dtype, {count});
        ARMQ_TRY(npy::convert({header_.element, header_.big_endian, false, {count}}, buffer_.data(),
                              part));
        std::copy(part.bytes().begin(), part.bytes().end(), into.begin());
      }
      at += count;
      into = into.subspan(static_cast<std::size_t>(count * size));
    }
    return {};
  }

  Source stored_;
  npy::Header header_;
  std::vector<std::byte> buffer_;
};

/// Column-major elements. Each sample is spread over the whole file, so the first read takes it
/// all.
class TransposedSource final : public ByteSource {
 public:
  TransposedSource(Source stored, const npy::Header& header)
      : ByteSource(element_count(header.shape) * size_of(header.element.dtype)),
        stored_(std::move(stored)),
        header_(header) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    if (tensor_.size() == 0) {
      if (stored_->size() > limits::file_bytes)
        return Error(Errc::limit, "is in Fortran order, which armq reads only up to ",
                     limits::file_bytes, " bytes; save numpy.ascontiguousarray(x)");
      ARMQ_LET(bytes, start_of(*stored_, stored_->size()));
      Tensor tensor(header_.element.dtype, header_.shape);
      ARMQ_TRY(npy::convert(header_, bytes.data(), tensor));
      tensor_ = std::move(tensor);
    }
    std::copy_n(tensor_.bytes().begin() + offset, into.size(), into.begin());
    return {};
  }

  Source stored_;
  npy::Header header_;
  Tensor tensor_;
};

/// With the types of `read_npy`. It reads only the header.
inline Result<StoredArray> array_in(const Source& file) {
  constexpr std::int64_t usual_header = 256, longest_header = 1 << 17;
  ARMQ_LET(start, start_of(*file, usual_header));
  if (as_text(start).starts_with(npy::magic) && !npy::header_bytes(start)) {
    ARMQ_LET(more, start_of(*file, longest_header));
    start = std::move(more);
  }
  ARMQ_LET(text, npy::header_bytes(start));
  ARMQ_LET(header, npy::HeaderParser(as_text(text)).parse());
  const auto& [element, is_big_endian, is_fortran, shape] = header;
  if (!has_at_most(shape, most_elements) && !is_empty_within(shape, limits::tensor_elements))
    return Error(Errc::limit, "the array of shape ", shape, " has too many elements");

  const std::int64_t offset = text.data() + text.size() - start.data();
  const std::int64_t size = std::int64_t{element_count(shape)} * element.width();
  if (file->size() - offset != size)
    return Error(Errc::invalid, "an array of shape ", shape, " takes ", size,
                 " bytes, but the file has ", file->size() - offset, " after its header");
  Source elements = std::make_shared<PartSource>(file, offset, size);
  if (is_fortran)
    elements = std::make_shared<TransposedSource>(elements, header);
  else if (!header.is_native())
    elements = std::make_shared<DecodedSource>(elements, header);
  return StoredArray{{}, element.dtype, shape, elements};
}

/// An error starts with `name`.
inline Result<StoredArray> open_npy(const Source& file, const std::string& name) {
  Result<StoredArray> array = array_in(file);
  if (!array) return array.error().at(name);
  array->name = name;
  return array;
}

}  // namespace armq::detail::data
