#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "armq/core/stored_array.hpp"
#include "armq/formats/file_batch.hpp"

namespace armq::detail::data {

using Source = std::shared_ptr<ByteSource>;

class FileSource final : public ByteSource {
 public:
  /// An error starts with the path.
  static Result<Source> open(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    std::error_code why;
    const fs::file_status status = fs::status(path, why);
    if (why) return io_error(path, "read", why);
    if (!fs::is_regular_file(status)) return not_a_file(path, status);
    const std::uintmax_t size = fs::file_size(path, why);
    if (why) return io_error(path, "read", why);
    OpenFile file(std::fopen(path.string().c_str(), "rb"));
    if (!file) return io_error(path, "read", last_error());
    return Source(std::make_shared<FileSource>(std::move(file), static_cast<std::int64_t>(size)));
  }

  FileSource(OpenFile file, std::int64_t size) : ByteSource(size), file_(std::move(file)) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    const bool is_there =
        std::exchange(position_, -1) == offset || ::fseeko(file_.get(), offset, SEEK_SET) == 0;
    if (is_there && std::fread(into.data(), 1, into.size(), file_.get()) == into.size()) {
      position_ = offset + std::ssize(into);
      return {};
    }
    if (std::feof(file_.get()) != 0) return Error(Errc::io, "became shorter while it was read");
    return Error(Errc::io, "cannot read: ", last_error().message());
  }

  OpenFile file_;
  std::int64_t position_ = 0;
};

/// A part of another source.
class PartSource final : public ByteSource {
 public:
  PartSource(Source whole, std::int64_t start, std::int64_t size)
      : ByteSource(size), whole_(std::move(whole)), start_(start) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    return whole_->read(start_ + offset, into);
  }

  Source whole_;
  std::int64_t start_;
};

/// The first `size` bytes, or all that there are.
inline Result<std::vector<std::byte>> start_of(ByteSource& source, std::int64_t size) {
  std::vector<std::byte> bytes(static_cast<std::size_t>(std::min(size, source.size())));
  ARMQ_TRY(source.read(0, bytes));
  return bytes;
}

}  // namespace armq::detail::data
