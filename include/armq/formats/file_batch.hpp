#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "armq/core/result.hpp"

namespace armq {

struct WriteOptions {
  /// The files that the result was made from. None is replaced or removed, by any path or link.
  std::vector<std::string> sources{};
  /// Asked between files. Once it is true, writing fails and leaves all as it was.
  bool (*is_cancelled)() = nullptr;
};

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

/// Hands the bytes of a file to a sink, piece by piece, so that they need never exist at once.
using ByteSink = std::function<void(std::span<const std::byte>)>;
using Contents = std::function<void(const ByteSink&)>;

inline std::error_code write_and_close(OpenFile file, const Contents& contents) {
  if (!file) return last_error();
  std::error_code why;
  contents([&](std::span<const std::byte> bytes) {
    if (!why && !bytes.empty() &&
        std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
      why = last_error();
  });
  if (why) return why;
  return std::fclose(file.release()) == 0 ? std::error_code() : last_error();
}

/// What a path names, behind all links.
struct Destination {
  std::filesystem::path place;    ///< It need not exist.
  std::optional<int> descriptor;  ///< Of this process, as /dev/stdout names 1.

  static Result<Destination> of(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    constexpr int most_links = 40;
    std::error_code why, ignored;
    fs::path place = fs::absolute(path, why);
    for (int links = 0; !why && links < most_links; ++links) {
      const fs::path folder = fs::canonical(place.parent_path(), why);
      if (why) break;
      const std::string name = place.filename().string();
      if (int number = 0; lists_descriptors(folder) &&
                          std::from_chars(name.data(), name.data() + name.size(), number).ptr ==
                              name.data() + name.size() &&
                          !name.empty())
        return Destination{place, number};
      place = folder / name;
      if (!fs::is_symlink(fs::symlink_status(place, ignored))) return Destination{place, {}};
      place = folder / fs::read_symlink(place, why);
    }
    return io_error(path, "write",
                    why ? why : std::make_error_code(std::errc::too_many_symbolic_link_levels));
  }

 private:
  static bool lists_descriptors(const std::filesystem::path& folder) {
    std::error_code ignored;
    for (const char* list : {"/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"})
      if (folder == std::filesystem::canonical(list, ignored)) return true;
    return false;
  }
};

/// Changes several files, or none. Each is first written beside its place, under another name.
class FileBatch {
 public:
  explicit FileBatch(WriteOptions options = {}) : options_(std::move(options)) {}
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;

  ~FileBatch() {
    std::error_code ignored;
    for (const Entry& entry : entries_)
      for (const auto* path : {&entry.staged, &entry.backup})
        if (!path->empty()) std::filesystem::remove(*path, ignored);
  }

  Status add(const std::filesystem::path& path, std::span<const std::byte> bytes,
             std::optional<std::filesystem::file_time_type> time = {}) {
    return add_streamed(
        path, [bytes](const ByteSink& write) { write(bytes); }, time);
  }

  /// A stream such as /dev/stdout or /dev/null cannot be replaced, and is written at once.
  Status add_streamed(const std::filesystem::path& path, const Contents& contents,
                      std::optional<std::filesystem::file_time_type> time = {}) {
    namespace fs = std::filesystem;
    ARMQ_TRY(check_not_cancelled(path));
    ARMQ_TRY(check_not_a_source(path));
    ARMQ_LET(destination, Destination::of(path));
    std::error_code why;
    const fs::file_status status = fs::status(path, why);
    if (destination.descriptor) {
      contents([&](std::span<const std::byte> bytes) {
        if (!why) why = write_to(*destination.descriptor, bytes);
      });
    } else if (fs::is_character_file(status)) {
      why = write_and_close(OpenFile(std::fopen(path.string().c_str(), "wb")), contents);
    } else {
      if (fs::exists(status)) ARMQ_TRY(check_writable(path, status));
      if (!places_.emplace(destination.place, entries_.size()).second)
        return Error(Errc::invalid, path.string(), ": is linked to another of the files to write");
      why = stage(destination.place, status, contents, time);
    }
    if (why) return io_error(path, "write", why);
    return {};
  }

  /// Adds to the end of what `add` wrote. No file stays open, so there may be any number.
  Status append(const std::filesystem::path& path, std::span<const std::byte> bytes,
                std::optional<std::filesystem::file_time_type> time = {}) {
    ARMQ_LET(destination, Destination::of(path));
    const auto found = places_.find(destination.place);
    if (found == places_.end()) return add(path, bytes);  // A stream.
    ARMQ_TRY(check_not_cancelled(path));
    const std::filesystem::path& staged = entries_[found->second].staged;
    std::error_code why = write_and_close(OpenFile(std::fopen(staged.string().c_str(), "ab")),
                                          [bytes](const ByteSink& write) { write(bytes); });
    if (why) return io_error(path, "write", why);
    if (time) std::filesystem::last_write_time(staged, *time, why);
    return {};
  }

  /// Takes a regular file away, unless the batch has written it through a link.
  Status remove(const std::filesystem::path& path) {
    std::error_code ignored;
    ARMQ_TRY(check_not_a_source(path));
    ARMQ_TRY(check_writable(path, std::filesystem::status(path, ignored)));
    ARMQ_LET(destination, Destination::of(path));
    if (places_.emplace(destination.place, entries_.size()).second)
      entries_.push_back({destination.place});
    return {};
  }

  /// Puts every file in its place. If one fails, those before it are put back as they were.
  Status commit() {
    if (!entries_.empty()) ARMQ_TRY(check_not_cancelled(entries_[0].place));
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
    std::filesystem::path staged{};  ///< Empty for a removal, and once it is installed.
    std::filesystem::path backup{};
    bool is_installed = false;
  };

  bool is_cancelled() const { return options_.is_cancelled != nullptr && options_.is_cancelled(); }

  Status check_not_cancelled(const std::filesystem::path& path) const {
    if (!is_cancelled()) return {};
    return io_error(path, "write", std::make_error_code(std::errc::operation_canceled));
  }

  using Identity = std::pair<dev_t, ino_t>;

  static std::optional<Identity> identity_of(const std::string& path) {
    struct stat facts {};
    if (::stat(path.c_str(), &facts) != 0) return std::nullopt;
    return Identity(facts.st_dev, facts.st_ino);
  }

  /// A folder of samples makes many sources, so each is looked at once, and only if need be.
  Status check_not_a_source(const std::filesystem::path& path) {
    const std::optional<Identity> identity = identity_of(path.string());
    if (!identity) return {};
    if (sources_.empty())
      for (const std::string& source : options_.sources)
        if (const std::optional<Identity> own = identity_of(source))
          sources_.emplace(*own, &source);
    const auto found = sources_.find(*identity);
    if (found == sources_.end()) return {};
    const std::string& source = *found->second;
    return Error(Errc::invalid, path.string(), ": is read by this command",
                 source == path.string() ? "" : " as " + source, "; write to another place");
  }

  /// Renaming would get past a file's permissions, and so would the superuser.
  static Status check_writable(const std::filesystem::path& path,
                               std::filesystem::file_status status) {
    using std::filesystem::perms;
    if (!std::filesystem::is_regular_file(status)) return not_a_file(path, status);
    constexpr perms writing = perms::owner_write | perms::group_write | perms::others_write;
    if ((status.permissions() & writing) != perms::none &&
        ::access(path.string().c_str(), W_OK) == 0)
      return {};
    return Error(Errc::io, path.string(), ": is read-only; remove it, or write to another place");
  }

  /// Opening the descriptor's file again would lose its position, or empty it.
  std::error_code write_to(int descriptor, std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      if (is_cancelled()) return std::make_error_code(std::errc::operation_canceled);
      const auto written = ::write(descriptor, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return last_error();
      if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
    return {};
  }

  /// Creates a file of a new name in the folder of `place`.
  OpenFile create_beside(const std::filesystem::path& place, std::filesystem::path& created) {
    while (true) {
      auto path = place.parent_path() / (".armq-" + std::to_string(names_++) + ".tmp");
      OpenFile file(std::fopen(path.string().c_str(), "wbx"));
      if (file) created = std::move(path);
      if (file || errno != EEXIST) return file;
    }
  }

  std::error_code stage(const std::filesystem::path& place, std::filesystem::file_status old,
                        const Contents& contents,
                        std::optional<std::filesystem::file_time_type> time) {
    namespace fs = std::filesystem;
    Entry& entry = entries_.emplace_back(Entry{place});
    const std::error_code why = write_and_close(create_beside(place, entry.staged), contents);
    std::error_code ignored;  // Some file systems have no permissions, or no times.
    if (!why && time) fs::last_write_time(entry.staged, *time, ignored);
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
    if ((may_be_undone || entry.staged.empty()) && fs::exists(entry.place, ignored)) {
      fs::path backup;
      if (!create_beside(entry.place, backup)) return last_error();
      fs::rename(entry.place, backup, why);
      if (why) {
        fs::remove(backup, ignored);
        return why;
      }
      entry.backup = backup;
    }
    if (entry.staged.empty()) return {};
    fs::rename(entry.staged, entry.place, why);
    entry.is_installed = !why;
    if (!why) entry.staged.clear();
    return why;
  }

  static void restore(Entry& entry) {
    std::error_code ignored;
    if (!entry.backup.empty())
      std::filesystem::rename(std::exchange(entry.backup, {}), entry.place, ignored);
    else if (entry.is_installed)
      std::filesystem::remove(entry.place, ignored);
  }

  WriteOptions options_;
  std::vector<Entry> entries_;
  std::map<std::filesystem::path, std::size_t> places_;  ///< The position of each one's entry.
  std::map<Identity, const std::string*> sources_;
  std::uint64_t names_ = 0;
};

}  // namespace detail
}  // namespace armq
