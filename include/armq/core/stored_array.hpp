#pragma once

// Arrays that need not fit in memory.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "armq/core/named_tensor.hpp"
#include "armq/core/result.hpp"

namespace armq {

/// Bytes that are read in parts, by one thread at a time. Reading in order is the fastest.
class ByteSource {
 public:
  explicit ByteSource(std::int64_t size) : size_(size) {}
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  std::int64_t size() const { return size_; }

  Status read(std::int64_t offset, std::span<std::byte> into) {
    ARMQ_ASSERT(offset >= 0 && std::ssize(into) <= size_ - offset);
    return into.empty() ? Status() : fill(offset, into);
  }

 private:
  /// The part is not empty, and lies within the source.
  virtual Status fill(std::int64_t offset, std::span<std::byte> into) = 0;

  std::int64_t size_;
};

namespace detail {

/// The bytes have to outlive it, or to belong to `owner`.
class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = {})
      : ByteSource(std::ssize(bytes)), bytes_(bytes), owner_(std::move(owner)) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    std::copy_n(bytes_.begin() + static_cast<Index>(offset), into.size(), into.begin());
    return {};
  }

  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace detail

struct StoredArray {
  std::string name;  ///< What messages call it: its file, say.
  DType dtype = DType::float32;
  Shape shape{};
  std::shared_ptr<ByteSource> elements{};  ///< The bytes that a `Tensor` would have.

  static StoredArray of(NamedTensor array) {
    const auto tensor = std::make_shared<const Tensor>(std::move(array.tensor));
    return {std::move(array.name), tensor->dtype(), tensor->shape(),
            std::make_shared<detail::MemorySource>(tensor->bytes(), tensor)};
  }

  /// An error starts with the name.
  Status read(std::int64_t offset, std::span<std::byte> into) const {
    const Status status = elements->read(offset, into);
    return status ? status : status.error().at(name);
  }

  Result<Tensor> whole() const {
    Tensor tensor(dtype, shape);
    ARMQ_TRY(read(0, tensor.bytes()));
    return tensor;
  }
};

}  // namespace armq
