#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "armq/core/limits.hpp"
#include "armq/core/result.hpp"

namespace armq {
namespace detail {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

inline std::error_code last_error() { return {errno, std::generic_category()}; }

inline Error io_error(const std::filesystem::path& path, const char* action, std::error_code why) {
  return Error(Errc::io, path.string(), ": cannot ", action, ": ", why.message());
}

/// Opening a pipe could wait for ever, and a device may have no end.
inline Error not_a_file(const std::filesystem::path& path, std::filesystem::file_status status) {
  const bool is_folder = std::filesystem::is_directory(status);
  return Error(Errc::io, path.string(), ": is ", is_folder ? "a folder" : "a pipe or a device",
               ", not a file");
}

inline std::error_code write_and_close(OpenFile file, std::span<const std::byte> bytes) {
  if (!file) return last_error();
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
    return last_error();
  return std::fclose(file.release()) == 0 ? std::error_code() : last_error();
}

/// Writes several files, or none. Each is first written beside its place, under another name.
class FileBatch {
 public:
  FileBatch() = default;
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;

  ~FileBatch() {
    std::error_code ignored;
    for (const Entry& entry : entries_)
      for (const auto* path : {&entry.staged, &entry.backup})
        if (!path->empty()) std::filesystem::remove(*path, ignored);
  }

  /// A device such as /dev/null cannot be replaced, and is written at once.
  Status add(const std::filesystem::path& path, std::span<const std::byte> bytes) {
    namespace fs = std::filesystem;
    std::error_code why;
    const fs::file_status status = fs::status(path, why);
    if (fs::is_character_file(status))
      why = write_and_close(OpenFile(std::fopen(path.string().c_str(), "wb")), bytes);
    else if (fs::exists(status) && !fs::is_regular_file(status))
      return not_a_file(path, status);
    else
      why = stage(path, status, bytes);
    if (why) return io_error(path, "write", why);
    return {};
  }

  /// Puts every file in its place. If one fails, those before it are put back as they were.
  Status commit() {
    for (std::size_t done = 0; done < entries_.size(); ++done) {
      const std::error_code why = install(entries_[done], done + 1 < entries_.size());
      if (!why) continue;
      for (std::size_t i = done + 1; i-- > 0;) restore(entries_[i]);
      return io_error(entries_[done].place, "write", why);
    }
    return {};
  }

 private:
  struct Entry {
    std::filesystem::path place;
    std::filesystem::path staged{};  ///< Empty once it is installed.
    std::filesystem::path backup{};
  };

  /// Creates a file of a new name in the folder of `place`.
  OpenFile create_beside(const std::filesystem::path& place, std::filesystem::path& created) {
    while (true) {
      auto path = place.parent_path() / (".armq-" + std::to_string(names_++) + ".tmp");
      OpenFile file(std::fopen(path.string().c_str(), "wbx"));
      if (file) created = std::move(path);
      if (file || errno != EEXIST) return file;
    }
  }

  std::error_code stage(const std::filesystem::path& path, std::filesystem::file_status old,
                        std::span<const std::byte> bytes) {
    namespace fs = std::filesystem;
    std::error_code why;
    Entry& entry = entries_.emplace_back(Entry{fs::exists(old) ? fs::canonical(path, why) : path});
    if (!why) why = write_and_close(create_beside(entry.place, entry.staged), bytes);
    std::error_code ignored;  // Some file systems have no permissions.
    if (!why && fs::exists(old)) fs::permissions(entry.staged, old.permissions(), ignored);
    if (why) {
      fs::remove(entry.staged, ignored);
      entries_.pop_back();
    }
    return why;
  }

  std::error_code install(Entry& entry, bool may_be_undone) {
    namespace fs = std::filesystem;
    std::error_code why, ignored;
    if (may_be_undone && fs::exists(entry.place, ignored)) {
      fs::path backup;
      if (!create_beside(entry.place, backup)) return last_error();
      fs::rename(entry.place, backup, why);
      if (why) {
        fs::remove(backup, ignored);
        return why;
      }
      entry.backup = backup;
    }
    fs::rename(entry.staged, entry.place, why);
    if (!why) entry.staged.clear();
    return why;
  }

  static void restore(Entry& entry) {
    std::error_code ignored;
    if (!entry.backup.empty())
      std::filesystem::rename(std::exchange(entry.backup, {}), entry.place, ignored);
    else if (entry.staged.empty())
      std::filesystem::remove(entry.place, ignored);
  }

  std::vector<Entry> entries_;
  std::uint64_t names_ = 0;
};

}  // namespace detail

/// The whole of a regular file of at most `limit` bytes. An error starts with the path.
inline Result<std::vector<std::byte>> read_file(const std::filesystem::path& path,
                                                std::int64_t limit = detail::limits::file_bytes) {
  namespace fs = std::filesystem;
  std::error_code why;
  const fs::file_status status = fs::status(path, why);
  if (why) return detail::io_error(path, "read", why);
  if (!fs::is_regular_file(status)) return detail::not_a_file(path, status);
  const std::uintmax_t size = fs::file_size(path, why);
  if (why) return detail::io_error(path, "read", why);
  if (std::cmp_greater(size, limit))
    return Error(Errc::limit, path.string(), ": has ", size, " bytes, beyond the limit of ", limit);

  const detail::OpenFile file(std::fopen(path.string().c_str(), "rb"));
  if (!file) return detail::io_error(path, "read", detail::last_error());
  std::vector<std::byte> bytes(static_cast<std::size_t>(size));
  if (size != 0) bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0) return detail::io_error(path, "read", detail::last_error());
  return bytes;
}

/// A failure leaves no partial file, and an existing one as it was. An error starts with the path.
inline Status write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  detail::FileBatch batch;
  ARMQ_TRY(batch.add(path, bytes));
  return batch.commit();
}

}  // namespace armq
