#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <string_view>

#include "armq/core/result.hpp"

namespace armq::detail::pt2 {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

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

/// ZIP's checksum, eight bytes a step.
inline std::uint32_t crc32(Bytes bytes) {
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
  std::uint32_t crc = UINT32_MAX;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = load<std::uint64_t>(bytes, 0) ^ crc;
    const auto term = [&](std::size_t at) { return tables[7 - at][(word >> (8 * at)) & 0xFF]; };
    crc = term(0) ^ term(1) ^ term(2) ^ term(3) ^ term(4) ^ term(5) ^ term(6) ^ term(7);
  }
  for (const std::byte byte : bytes)
    crc = (crc >> 8) ^ tables[0][(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xFF];
  return ~crc;
}

/// The members of a ZIP or ZIP64 archive, in place. It can read those that are not compressed.
class Zip {
 public:
  struct Member {
    Bytes data;
    std::uint32_t crc = 0;  ///< Zero once checked, and where PyTorch was told to write none.
    bool is_plain = true;   ///< Neither compressed nor encrypted.
  };

  static Result<Zip> open(Bytes file) {
    ARMQ_LET(directory, find_directory(file));
    Zip zip;
    std::uint64_t total = 0;
    while (load<std::uint32_t>(directory, 0) == entry_mark) {
      const std::size_t name_size = load<std::uint16_t>(directory, 28);
      const std::size_t extra_size = load<std::uint16_t>(directory, 30);
      const std::size_t size = 46 + name_size + extra_size + load<std::uint16_t>(directory, 32);
      if (size > directory.size()) break;
      const std::string_view name = as_text(directory.subspan(46, name_size));
      ARMQ_LET(member, locate(file, name, directory, clip(directory, 46 + name_size, extra_size)));
      total += member.data.size();
      if (total > file.size()) return damaged("its members overlap");
      if (!zip.members_.emplace(name, member).second) return damaged("it has ", name, " twice");
      directory = directory.subspan(size);
    }
    if (!directory.empty()) return damaged("its directory has a broken entry");
    return zip;
  }

  const std::map<std::string_view, Member>& members() const { return members_; }

  Result<Bytes> read(std::string_view name) {
    const auto found = members_.find(name);
    if (found == members_.end()) return Error(Errc::invalid, "the archive lacks ", name);
    Member& member = found->second;
    if (!member.is_plain)
      return Error(Errc::unsupported, name, " is compressed or encrypted; use the file as ",
                   "torch.export.save wrote it, or pack it again with `zip -0`");
    if (member.crc != 0 && member.crc != crc32(member.data))
      return damaged("the checksum of ", name, " is wrong");
    member.crc = 0;
    return member.data;
  }

 private:
  static constexpr std::uint32_t member_mark = 0x04034B50;
  static constexpr std::uint32_t entry_mark = 0x02014B50;
  static constexpr std::uint32_t end_mark = 0x06054B50;
  static constexpr std::uint32_t end64_mark = 0x06064B50;
  static constexpr std::uint32_t locator64_mark = 0x07064B50;

  template <class... Parts>
  static Error damaged(const Parts&... cause) {
    return Error(Errc::invalid, "the archive is damaged or cut short: ", cause...);
  }

  /// The end record is the last thing in the file but for a comment.
  static Result<Bytes> find_directory(Bytes file) {
    constexpr std::size_t end_size = 22;
    constexpr std::size_t locator_size = 20;
    for (std::size_t back = end_size; back <= std::min(file.size(), end_size + 0xFFFF); ++back) {
      const std::size_t end = file.size() - back;
      if (load<std::uint32_t>(file, end) != end_mark) continue;
      std::uint64_t size = load<std::uint32_t>(file, end + 12);
      std::uint64_t offset = load<std::uint32_t>(file, end + 16);
      if (end >= locator_size && load<std::uint32_t>(file, end - locator_size) == locator64_mark) {
        const Bytes end64 = clip(file, load<std::uint64_t>(file, end - locator_size + 8));
        if (load<std::uint32_t>(end64, 0) != end64_mark) return damaged("it has no ZIP64 record");
        size = load<std::uint64_t>(end64, 40);
        offset = load<std::uint64_t>(end64, 48);
      }
      const Bytes directory = clip(file, offset, size);
      if (directory.size() != size) return damaged("its directory lies outside the file");
      return directory;
    }
    if (load<std::uint32_t>(file, 0) == member_mark) return damaged("it has no directory");
    return Error(Errc::invalid, "not a ZIP archive, so not a .pt2 file; save the model with ",
                 "torch.export.save");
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
  static Result<Member> locate(Bytes file, std::string_view name, Bytes entry, Bytes extra) {
    Bytes wide = zip64_field(extra);
    const auto field = [&](std::size_t at) -> std::uint64_t {
      const auto narrow = load<std::uint32_t>(entry, at);
      if (narrow != UINT32_MAX || wide.size() < 8) return narrow;
      return load<std::uint64_t>(std::exchange(wide, wide.subspan(8)), 0);
    };
    const std::uint64_t full_size = field(24);
    const std::uint64_t size = field(20);
    const Bytes header = clip(file, field(42));
    const Bytes data =
        clip(header, 30U + load<std::uint16_t>(header, 26) + load<std::uint16_t>(header, 28), size);
    if (load<std::uint32_t>(header, 0) != member_mark || data.size() != size)
      return damaged(name, " is not where the directory says");
    const bool is_plain =
        load<std::uint16_t>(entry, 10) == 0 && (load<std::uint16_t>(entry, 8) & 1) == 0;
    if (is_plain && size != full_size) return damaged(name, " has two sizes");
    return Member{data, load<std::uint32_t>(entry, 16), is_plain};
  }

  std::map<std::string_view, Member> members_;
};

}  // namespace armq::detail::pt2
