#pragma once

// A folder of results, which holds those of one command and none of an earlier one.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "armq/core/strings.hpp"
#include "armq/formats/file_batch.hpp"

namespace armq::detail {

/// Whether a command may write a file of this name, so that an earlier one must not stay.
using IsResultName = bool (*)(std::string_view);

/// Whether a name is `before`, a number without leading zeros, and `after`.
constexpr bool is_numbered(std::string_view name, std::string_view before, std::string_view after) {
  if (name.size() <= before.size() + after.size() || !name.starts_with(before) ||
      !name.ends_with(after))
    return false;
  name = name.substr(before.size(), name.size() - before.size() - after.size());
  return std::ranges::all_of(name, is_ascii_digit) && (name.size() == 1 || name[0] != '0');
}

namespace results {

/// A result is signed in the digits below the millisecond of its time of change. So it needs no
/// list beside it and no bytes that NumPy would not write, and whoever changes it makes it their
/// own.
inline constexpr std::chrono::nanoseconds signature{271'800};

inline std::filesystem::file_time_type signed_time(std::filesystem::file_time_type time) {
  return std::chrono::time_point_cast<std::filesystem::file_time_type::duration>(
      std::chrono::floor<std::chrono::milliseconds>(time) + signature);
}

inline bool is_signed(const std::filesystem::directory_entry& file) {
  std::error_code why;
  const std::filesystem::file_time_type time = file.last_write_time(why);
  return !why && time == signed_time(time) && !file.is_symlink(why);
}

/// Files of other runs would be taken for this one's. Those that armq cannot vouch for stop it.
inline Status remove_earlier(FileBatch& files, const std::filesystem::path& folder,
                             IsResultName is_result_name, const std::set<std::string>& written) {
  namespace fs = std::filesystem;
  std::error_code why, ignored;
  for (fs::directory_iterator entry(folder, why); !why && entry != fs::end(entry);
       entry.increment(why)) {
    const std::string name = entry->path().filename().string();
    if (!is_result_name(name) || written.contains(name) || entry->is_directory(ignored)) continue;
    if (!is_signed(*entry))
      return Error(Errc::invalid, entry->path().string(), ": would be taken for a result of this ",
                   "run, and is not known to be armq's own; move it, or write to another folder");
    ARMQ_TRY(files.remove(entry->path()));
  }
  if (why) return io_error(folder, "list", why);
  return {};
}

template <class Fill>
Status replace(const std::filesystem::path& folder, IsResultName is_result_name,
               const WriteOptions& options, const Fill& fill) {
  FileBatch files(options);
  std::set<std::string> written;
  const auto time = signed_time(std::filesystem::file_time_type::clock::now());
  ARMQ_TRY(fill([&](const std::string& name, std::span<const std::byte> bytes) {
    return written.insert(name).second ? files.add(folder / name, bytes, time)
                                       : files.append(folder / name, bytes, time);
  }));
  ARMQ_TRY(remove_earlier(files, folder, is_result_name, written));
  return files.commit();
}

}  // namespace results

/// `fill(add)` calls `add(name, bytes)` for each file, or for each of its parts in turn. This makes
/// the folder and its parents. A failure leaves everything as it was.
template <class Fill>
Status write_folder(const std::filesystem::path& folder, IsResultName is_result_name,
                    const WriteOptions& options, const Fill& fill) {
  namespace fs = std::filesystem;
  std::error_code why, ignored;
  std::vector<fs::path> missing;
  for (fs::path path = folder;
       path.has_relative_path() && !fs::exists(fs::symlink_status(path, ignored));
       path = path.parent_path())
    missing.push_back(path);
  fs::create_directories(folder, why);
  Status status = why ? io_error(folder, "make the folder", why)
                      : results::replace(folder, is_result_name, options, fill);
  if (!status)
    for (const fs::path& path : missing)
      if (fs::is_directory(path, ignored)) fs::remove(path, ignored);
  return status;
}

}  // namespace armq::detail
