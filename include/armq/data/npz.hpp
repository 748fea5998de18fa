#pragma once

// What `numpy.savez` and `numpy.savez_compressed` write: a ZIP archive of .npy files.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/strings.hpp"
#include "armq/data/npy_source.hpp"
#include "armq/data/options.hpp"
#include "armq/formats/zip.hpp"

namespace armq::detail::data {

/// Checks the bytes that are read in order, and fails the read that takes the last of them.
class CheckedSource final : public ByteSource {
 public:
  CheckedSource(Source source, std::uint32_t crc)
      : ByteSource(source->size()), source_(std::move(source)), wanted_(crc) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    ARMQ_TRY(source_->read(offset, into));
    if (const std::int64_t end = offset + std::ssize(into); offset <= checked_ && checked_ < end) {
      crc_ = zip::crc32(into.subspan(static_cast<std::size_t>(checked_ - offset)), crc_);
      checked_ = end;
    }
    if (checked_ == size() && crc_ != wanted_) return zip::damaged("its checksum is wrong");
    return {};
  }

  Source source_;
  std::uint32_t wanted_, crc_ = 0;
  std::int64_t checked_ = 0;
};

inline bool is_archive(std::span<const std::byte> start) {
  return as_text(start).starts_with("PK\x03\x04") || as_text(start).starts_with("PK\x05\x06");
}

class Npz {
 public:
  /// Every error, also of the other calls, starts with `name`.
  static Result<Npz> open(const Source& file, const std::string& name, Inflate inflate) {
    Result<std::vector<zip::Entry>> entries =
        zip::Directory::read(*file, Error(Errc::invalid, "this is not an .npz file"));
    if (!entries) return entries.error().at(name);
    Npz archive(file, name, inflate);
    std::set<std::string> seen;
    for (zip::Entry& entry : *entries) {
      if (!entry.name.ends_with(suffix)) continue;
      if (!seen.insert(entry.name).second)
        return zip::damaged("it has ", entry.name, " twice").at(name);
      entry.name.resize(entry.name.size() - suffix.size());
      archive.entries_.push_back(std::move(entry));
    }
    if (archive.entries_.empty())
      return Error(Errc::unsupported, name, ": this is an archive without .npy files, such as a ",
                   ".pt file; save the arrays with numpy.save or numpy.savez");
    return archive;
  }

  const std::string& name() const { return name_; }
  std::size_t size() const { return entries_.size(); }
  const std::string& key(std::size_t position) const { return entries_[position].name; }

  /// The position of a key, or `size`.
  std::size_t find(std::string_view key) const {
    return static_cast<std::size_t>(std::ranges::find(entries_, key, &zip::Entry::name) -
                                    entries_.begin());
  }

  /// Whether its way of compression is no obstacle.
  bool can_read(std::size_t position) const {
    const zip::Method method = entries_[position].method;
    return method == zip::Method::stored ||
           (method == zip::Method::deflated && inflate_ != nullptr);
  }

  Result<StoredArray> array(std::size_t position) const {
    constexpr std::uint64_t best_ratio = 1032;  // Of DEFLATE.
    const zip::Entry& entry = entries_[position];
    const std::string name = words(name_, ':', entry.name);
    Source source = std::make_shared<PartSource>(file_, entry.offset, entry.size);
    if (entry.method == zip::Method::other)
      return Error(Errc::unsupported, name, ": is encrypted, or not compressed as ",
                   "numpy.savez_compressed does it");
    if (entry.method == zip::Method::deflated) {
      if (inflate_ == nullptr)
        return Error(Errc::unsupported, name, ": is compressed, and this program was built ",
                     "without zlib; save it with numpy.savez");
      if (entry.full_size / best_ratio > entry.size)
        return zip::damaged("its size cannot be true").at(name);
      source = inflate_(source, static_cast<std::int64_t>(entry.full_size));
    }
    return open_npy(std::make_shared<CheckedSource>(source, entry.crc), name);
  }

  Result<StoredArray> array(std::string_view key) const {
    if (find(key) < size()) return array(find(key));
    return Error(Errc::invalid, name_, ": has no array '", key, "', only ", listed());
  }

  /// Such as "x float32[9,4], y int64[9]".
  std::string listed() const {
    constexpr std::size_t most = 8;
    std::string list;
    for (std::size_t i = 0; i < std::min(size(), most); ++i) {
      list += words(i == 0 ? "" : ", ", key(i));
      if (const Result<StoredArray> held = array(i)) list += words(' ', held->dtype, held->shape);
    }
    return size() > most ? words(list, " and ", size() - most, " more") : list;
  }

 private:
  static constexpr std::string_view suffix = ".npy";

  Npz(Source file, std::string name, Inflate inflate)
      : file_(std::move(file)), name_(std::move(name)), inflate_(inflate) {}

  Source file_;
  std::string name_;
  Inflate inflate_;
  std::vector<zip::Entry> entries_;  ///< Named by their keys.
};

}  // namespace armq::detail::data
