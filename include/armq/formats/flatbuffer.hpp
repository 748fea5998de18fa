#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "armq/core/result.hpp"

/// Reads a FlatBuffer from a stranger, without generated code. Each access is verified as it is
/// made. One that fails gives an empty result and fails the file, so a reader carries on, and asks
/// `FlatFile::status` before it trusts its result or its own error.
namespace armq::detail {

class FlatTable;

class FlatFile {
 public:
  /// `bytes` must outlive the file, and the file all that is read from it.
  explicit FlatFile(std::span<const std::byte> bytes)
      : start_(aligned(bytes)),
        size_(std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)),
        verifier_(start_, size_, 64, UINT32_MAX),
        budget_(32 * static_cast<std::int64_t>(size_) + (16 << 20)) {}

  FlatFile(const FlatFile&) = delete;
  FlatFile& operator=(const FlatFile&) = delete;

  FlatTable root();

  Status status() const {
    if (damaged_)
      return Error(Errc::invalid, "the file is cut short or damaged: an offset in it is wrong");
    if (budget_ < 0)
      return Error(Errc::limit, "the file refers to its own parts so often that it stands for "
                                "far more than its size");
    return {};
  }

  /// Parts of a FlatBuffer may be shared, so a small file could stand for a huge one. Every read is
  /// charged to a budget in proportion to the size, and a reader may charge its own work too.
  bool charge(std::size_t bytes) {
    budget_ -= static_cast<std::int64_t>(bytes);
    return budget_ >= 0;
  }

 private:
  friend class FlatTable;

  /// What a reader keeps for a table or a string, roughly.
  static constexpr std::size_t item_cost = 64;

  /// FlatBuffers checks alignment only relative to the start.
  const std::uint8_t* aligned(std::span<const std::byte> bytes) {
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(flatbuffers::uoffset_t) != 0) {
      copy_.assign(bytes.begin(), bytes.end());
      bytes = copy_;
    }
    return reinterpret_cast<const std::uint8_t*>(bytes.data());
  }

  bool check(bool is_sound) {
    damaged_ |= !is_sound;
    return is_sound;
  }

  /// Where the offset at `position` leads, or null.
  const std::uint8_t* follow(std::size_t position) {
    const std::size_t offset = verifier_.VerifyOffset(position);
    return check(offset != 0) ? start_ + position + offset : nullptr;
  }

  std::size_t position(const void* address) const {
    return static_cast<std::size_t>(static_cast<const std::uint8_t*>(address) - start_);
  }

  const flatbuffers::Table* table_at(const std::uint8_t* at) {
    if (at == nullptr || !charge(item_cost) || !check(verifier_.VerifyTableStart(at)))
      return nullptr;
    verifier_.EndTable();
    return reinterpret_cast<const flatbuffers::Table*>(at);
  }

  std::span<const std::byte> vector_at(const std::uint8_t* at, std::size_t width) {
    if (at == nullptr || !check(verifier_.VerifyVectorOrString(at, width))) return {};
    const std::size_t size = width * flatbuffers::ReadScalar<flatbuffers::uoffset_t>(at);
    if (!charge(size)) return {};
    return {reinterpret_cast<const std::byte*>(at + sizeof(flatbuffers::uoffset_t)), size};
  }

  std::string_view string_at(const std::uint8_t* at) {
    const std::span<const std::byte> text = vector_at(at, 1);
    return {reinterpret_cast<const char*>(text.data()), text.size()};
  }

  std::vector<std::byte> copy_;
  const std::uint8_t* start_;
  std::size_t size_;
  flatbuffers::Verifier verifier_;
  std::int64_t budget_;
  bool damaged_ = false;
};

/// The place of a field in a vtable. Slots count from 0 in the schema's order; a union takes two.
constexpr flatbuffers::voffset_t field_offset(int slot) {
  return static_cast<flatbuffers::voffset_t>(4 + 2 * slot);
}

/// An absent table has all its fields absent. Lists are read whole, so read each once and keep it.
class FlatTable {
 public:
  FlatTable() = default;
  FlatTable(FlatFile& file, const std::uint8_t* at) : file_(&file), table_(file.table_at(at)) {}

  explicit operator bool() const { return table_ != nullptr; }
  bool has(int slot) const { return table_ != nullptr && table_->CheckField(field_offset(slot)); }

  /// A number or a `bool`.
  template <class T>
  T scalar(int slot, T absent = {}) const {
    if (!has(slot) || !file_->check(file_->verifier_.Verify(position(slot), sizeof(T))))
      return absent;
    std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value{};
    std::memcpy(&value, file_->start_ + position(slot), sizeof(T));
    return static_cast<T>(value);
  }

  FlatTable table(int slot) const {
    return has(slot) ? FlatTable(*file_, target(slot)) : FlatTable();
  }

  std::string_view string(int slot) const {
    return has(slot) ? file_->string_at(target(slot)) : std::string_view();
  }

  /// A list of items of `width` bytes, in place and with any alignment.
  std::span<const std::byte> bytes(int slot, std::size_t width = 1) const {
    return has(slot) ? file_->vector_at(target(slot), width) : std::span<const std::byte>();
  }

  template <class T>
  std::vector<T> numbers(int slot) const {
    const std::span<const std::byte> data = bytes(slot, sizeof(T));
    std::vector<T> items(data.size() / sizeof(T));
    if (!data.empty()) std::memcpy(items.data(), data.data(), data.size());
    return items;
  }

  std::vector<FlatTable> tables(int slot) const {
    std::vector<FlatTable> items;
    for (const std::uint8_t* at : targets(slot)) items.emplace_back(*file_, at);
    return items;
  }

  std::vector<std::string_view> strings(int slot) const {
    std::vector<std::string_view> items;
    for (const std::uint8_t* at : targets(slot)) items.push_back(file_->string_at(at));
    return items;
  }

 private:
  std::size_t position(int slot) const {
    return file_->position(table_) + table_->GetOptionalFieldOffset(field_offset(slot));
  }

  const std::uint8_t* target(int slot) const { return file_->follow(position(slot)); }

  std::vector<const std::uint8_t*> targets(int slot) const {
    constexpr std::size_t width = sizeof(flatbuffers::uoffset_t);
    const std::span<const std::byte> offsets = bytes(slot, width);
    std::vector<const std::uint8_t*> found;
    if (offsets.empty() || !file_->charge(offsets.size() / width * FlatFile::item_cost))
      return found;
    for (std::size_t at = 0; at < offsets.size(); at += width)
      found.push_back(file_->follow(file_->position(&offsets[at])));
    return found;
  }

  FlatFile* file_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

inline FlatTable FlatFile::root() { return {*this, follow(0)}; }

}  // namespace armq::detail
