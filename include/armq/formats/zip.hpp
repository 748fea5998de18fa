#pragma once

// The directory of a ZIP or ZIP64 archive, such as a .pt2 or an .npz file.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/core/stored_array.hpp"
#include "armq/formats/detect.hpp"

namespace armq::detail::zip {

using Bytes = std::span<const std::byte>;

/// The part of `bytes` that starts at `offset` and has `size`, or as much of it as there is.
inline Bytes clip(Bytes bytes, std::uint64_t offset, std::uint64_t size = UINT64_MAX) {
  if (offset > bytes.size()) return {};
  return bytes.subspan(offset, std::min<std::uint64_t>(size, bytes.size() - offset));
}

/// A little-endian number, or zero if it lies outside `bytes`.
template <class T>
T load(Bytes bytes, std::uint64_t offset) {
  T number{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof(T))
    std::memcpy(&number, bytes.data() + offset, sizeof(T));
  return number;
}

/// ZIP's checksum, eight bytes a step. `before` is that of the bytes before these.
inline std::uint32_t crc32(Bytes bytes, std::uint32_t before = 0) {
  static constexpr auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> made{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
        table[byte] = crc;
      }
    }
    return made;
  }();
  std::uint32_t crc = ~before;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = load<std::uint64_t>(bytes, 0) ^ crc;
    const auto term = [&](std::size_t at) { return tables[7 - at][(word >> (8 * at)) & 0xFF]; };
    crc = term(0) ^ term(1) ^ term(2) ^ term(3) ^ term(4) ^ term(5) ^ term(6) ^ term(7);
  }
  for (const std::byte byte : bytes)
    crc = (crc >> 8) ^ tables[0][(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xFF];
  return ~crc;
}

template <class... Parts>
Error damaged(const Parts&... cause) {
  return Error(Errc::invalid, "the archive is damaged or cut short: ", cause...);
}

enum class Method : std::uint8_t { stored, deflated, other };

struct Entry {
  std::string name;
  std::uint64_t offset = 0, size = 0;  ///< Of its data, which lie within the file.
  std::uint64_t full_size = 0;
  std::uint32_t crc = 0;
  Method method = Method::stored;  ///< `other` also if it is encrypted.
};

class Directory {
 public:
  /// `otherwise` is the error for a file that is no archive at all.
  static Result<std::vector<Entry>> read(ByteSource& file, const Error& otherwise) {
    const Directory reader(file);
    ARMQ_LET(bytes, reader.find(otherwise));
    std::vector<Entry> entries;
    std::uint64_t total = 0;
    Bytes rest = bytes;
    while (load<std::uint32_t>(rest, 0) == entry_mark) {
      const std::size_t name_size = load<std::uint16_t>(rest, 28);
      const std::size_t extra_size = load<std::uint16_t>(rest, 30);
      const std::size_t size = 46 + name_size + extra_size + load<std::uint16_t>(rest, 32);
      if (size > rest.size()) break;
      ARMQ_LET(entry, reader.locate(as_text(rest.subspan(46, name_size)), rest,
                                    clip(rest, 46 + name_size, extra_size)));
      total += entry.size;
      if (total > reader.size_) return damaged("its members overlap");
      entries.push_back(std::move(entry));
      rest = rest.subspan(size);
    }
    if (!rest.empty()) return damaged("its directory has a broken entry");
    return entries;
  }

 private:
  static constexpr std::uint32_t member_mark = 0x04034B50;
  static constexpr std::uint32_t entry_mark = 0x02014B50;
  static constexpr std::uint32_t end_mark = 0x06054B50;
  static constexpr std::uint32_t end64_mark = 0x06064B50;
  static constexpr std::uint32_t locator64_mark = 0x07064B50;

  explicit Directory(ByteSource& file)
      : file_(file), size_(static_cast<std::uint64_t>(file.size())) {}

  bool has(std::uint64_t offset, std::uint64_t size) const {
    return offset <= size_ && size <= size_ - offset;
  }

  /// Nothing, unless the file has it all.
  Result<std::vector<std::byte>> part(std::uint64_t offset, std::uint64_t size) const {
    if (!has(offset, size)) return std::vector<std::byte>();
    std::vector<std::byte> bytes(size);
    ARMQ_TRY(file_.read(static_cast<std::int64_t>(offset), bytes));
    return bytes;
  }

  /// The end record is the last thing in the file but for a comment.
  Result<std::vector<std::byte>> find(const Error& otherwise) const {
    constexpr std::size_t end_size = 22, locator_size = 20, end64_size = 56;
    const std::uint64_t tail_size =
        std::min<std::uint64_t>(size_, locator_size + end_size + 0xFFFF);
    ARMQ_LET(tail, part(size_ - tail_size, tail_size));
    for (std::size_t back = end_size; back <= tail.size(); ++back) {
      const std::size_t end = tail.size() - back;
      if (load<std::uint32_t>(tail, end) != end_mark) continue;
      std::uint64_t size = load<std::uint32_t>(tail, end + 12);
      std::uint64_t offset = load<std::uint32_t>(tail, end + 16);
      if (end >= locator_size && load<std::uint32_t>(tail, end - locator_size) == locator64_mark) {
        ARMQ_LET(end64, part(load<std::uint64_t>(tail, end - locator_size + 8), end64_size));
        if (load<std::uint32_t>(end64, 0) != end64_mark) return damaged("it has no ZIP64 record");
        size = load<std::uint64_t>(end64, 40);
        offset = load<std::uint64_t>(end64, 48);
      }
      if (size != 0 && !has(offset, size)) return damaged("its directory lies outside the file");
      return part(offset, size);
    }
    ARMQ_LET(start, part(0, 4));
    return load<std::uint32_t>(start, 0) == member_mark ? damaged("it has no directory")
                                                        : otherwise;
  }

  static Bytes zip64_field(Bytes extra) {
    while (extra.size() >= 4) {
      const std::size_t size = load<std::uint16_t>(extra, 2);
      if (load<std::uint16_t>(extra, 0) == 1) return clip(extra, 4, size);
      extra = clip(extra, 4 + size);
    }
    return {};
  }

  /// Sizes come from the directory's entry, since a member's own header may leave them out.
  Result<Entry> locate(std::string_view name, Bytes entry, Bytes extra) const {
    constexpr std::uint64_t header_size = 30;
    Bytes wide = zip64_field(extra);
    const auto field = [&](std::size_t at) -> std::uint64_t {
      const auto narrow = load<std::uint32_t>(entry, at);
      if (narrow != UINT32_MAX || wide.size() < 8) return narrow;
      return load<std::uint64_t>(std::exchange(wide, wide.subspan(8)), 0);
    };
    const std::uint64_t full_size = field(24);
    const std::uint64_t size = field(20);
    const std::uint64_t start = field(42);
    ARMQ_LET(header, part(start, header_size));
    const std::uint64_t offset =
        start + header_size + load<std::uint16_t>(header, 26) + load<std::uint16_t>(header, 28);
    if (load<std::uint32_t>(header, 0) != member_mark || !has(offset, size))
      return damaged(name, " is not where the directory says");
    const auto code = load<std::uint16_t>(entry, 10);
    Method method = code == 0 ? Method::stored : code == 8 ? Method::deflated : Method::other;
    if ((load<std::uint16_t>(entry, 8) & 1) != 0) method = Method::other;
    if (method == Method::stored && size != full_size) return damaged(name, " has two sizes");
    return Entry{
        std::string(name), offset, size, full_size, load<std::uint32_t>(entry, 16), method};
  }

  ByteSource& file_;
  std::uint64_t size_;
};

}  // namespace armq::detail::zip
