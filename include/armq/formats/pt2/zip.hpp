#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "armq/formats/zip.hpp"

namespace armq::detail::pt2 {

using detail::as_text, zip::Bytes, zip::clip, zip::crc32, zip::load;

/// The members of a ZIP or ZIP64 archive, in place. It can read those that are not compressed.
class Zip {
 public:
  struct Member {
    Bytes data;
    std::uint32_t crc = 0;  ///< Zero once checked, and where PyTorch was told to write none.
    bool is_plain = true;   ///< Neither compressed nor encrypted.
  };

  using Members = std::map<std::string, Member, std::less<>>;

  static Result<Zip> open(Bytes file) {
    MemorySource source(file);
    ARMQ_LET(entries, zip::Directory::read(source, Error(Errc::invalid, "not a ZIP archive, so ",
                                                         "not a .pt2 file; save the model with ",
                                                         "torch.export.save")));
    Zip archive;
    for (const zip::Entry& entry : entries) {
      const Member member{clip(file, entry.offset, entry.size), entry.crc,
                          entry.method == zip::Method::stored};
      if (!archive.members_.emplace(entry.name, member).second)
        return zip::damaged("it has ", entry.name, " twice");
    }
    return archive;
  }

  const Members& members() const { return members_; }

  Result<Bytes> read(std::string_view name) {
    const auto found = members_.find(name);
    if (found == members_.end()) return Error(Errc::invalid, "the archive lacks ", name);
    Member& member = found->second;
    if (!member.is_plain)
      return Error(Errc::unsupported, name, " is compressed or encrypted; use the file as ",
                   "torch.export.save wrote it, or pack it again with `zip -0`");
    if (member.crc != 0 && member.crc != crc32(member.data))
      return zip::damaged("the checksum of ", name, " is wrong");
    member.crc = 0;
    return member.data;
  }

 private:
  Members members_;
};

}  // namespace armq::detail::pt2
