#pragma once

// For compressed .npz files. Alone among armq's headers it needs a library: link zlib.

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "armq/data/npz.hpp"

namespace armq {
namespace detail::data {

/// To go back, it starts again.
class InflatedSource final : public ByteSource {
 public:
  InflatedSource(Source deflated, std::int64_t size)
      : ByteSource(size), deflated_(std::move(deflated)) {}
  ~InflatedSource() override { inflateEnd(&stream_); }

 private:
  static constexpr std::int64_t buffer_bytes = 1 << 16;

  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    if (offset < position_) ARMQ_TRY(restart());
    // Until this succeeds, the stream is nowhere.
    std::int64_t at = std::exchange(position_, INT64_MAX);
    for (std::vector<std::byte> skipped; at < offset; at += std::ssize(skipped)) {
      skipped.resize(static_cast<std::size_t>(std::min(offset - at, buffer_bytes)));
      ARMQ_TRY(take(skipped));
    }
    ARMQ_TRY(take(into));
    position_ = offset + std::ssize(into);
    return {};
  }

  Status restart() {
    inflateEnd(&stream_);
    stream_ = {};
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) return Error(Errc::limit, "out of memory");
    position_ = consumed_ = 0;
    return {};
  }

  Status take(std::span<std::byte> into) {
    while (!into.empty()) {
      if (stream_.avail_in == 0) {
        buffer_.resize(
            static_cast<std::size_t>(std::min(deflated_->size() - consumed_, buffer_bytes)));
        ARMQ_TRY(deflated_->read(consumed_, buffer_));
        consumed_ += std::ssize(buffer_);
        stream_.next_in = reinterpret_cast<Bytef*>(buffer_.data());
        stream_.avail_in = static_cast<uInt>(buffer_.size());
      }
      const auto room = static_cast<uInt>(std::min<std::size_t>(into.size(), 1U << 30));
      stream_.next_out = reinterpret_cast<Bytef*>(into.data());
      stream_.avail_out = room;
      const int outcome = ::inflate(&stream_, Z_NO_FLUSH);
      into = into.subspan(room - stream_.avail_out);
      if (outcome != Z_OK && !(outcome == Z_STREAM_END && into.empty()))
        return zip::damaged(stream_.msg != nullptr ? stream_.msg : "its data end early");
    }
    return {};
  }

  Source deflated_;
  z_stream stream_{};
  std::vector<std::byte> buffer_;
  std::int64_t position_ = INT64_MAX, consumed_ = 0;
};

}  // namespace detail::data

/// An `Inflate`.
inline std::shared_ptr<ByteSource> inflate_with_zlib(std::shared_ptr<ByteSource> deflated,
                                                     std::int64_t size) {
  return std::make_shared<detail::data::InflatedSource>(std::move(deflated), size);
}

}  // namespace armq
