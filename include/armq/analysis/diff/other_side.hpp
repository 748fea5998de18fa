#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/diff/layouts.hpp"
#include "armq/core/named_tensor.hpp"
#include "armq/formats/file.hpp"
#include "armq/formats/npy.hpp"
#include "armq/graph/model.hpp"
#include "armq/planner/options.hpp"

namespace armq {

/// What a model is held against: another model, or tensors from a device.
struct OtherSide {
  std::string name;
  std::optional<Graph> lowered{};
  std::vector<NamedTensor> arrays{};
  std::vector<NamedTensor> raw{};    ///< Bytes of no known type or shape, as uint8.
  std::vector<std::string> files{};  ///< All that it was read from.

  static OtherSide of(Model lowered) {
    return {std::move(lowered.name), std::move(lowered.graph), {}, {}, std::move(lowered.files)};
  }
};

struct DiffOptions {
  const OtherSide* against = nullptr;  ///< None: the model's float evaluation.
  std::optional<double> tolerance{};   ///< In steps, or for float layers in real units.
  /// The arena limit. The layers that are live at once, in float, may take `room_for` it.
  std::int64_t max_bytes = PlanOptions::automatic;
  bool keep_state = false;  ///< Variables last from one sample to the next.
  std::function<void(Index run)> before_run{};
};

namespace detail::analysis {

/// A run stores codes, and works in place; a comparison holds each layer in float too.
inline constexpr std::int64_t room_factor = 16, least_room = std::int64_t{256} << 20;

constexpr std::int64_t room_for(std::int64_t arena_limit) {
  return room_factor * std::min(arena_limit, std::int64_t{1} << 56) + least_room;
}

/// Runs of digits count as numbers, so that `layer_9` comes before `layer_10`.
inline std::string natural_key(const std::string& name) {
  std::string key;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t digits = std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
    if (digits != 0) key.append(std::max<std::size_t>(digits, 20) - digits, '0');
    key.append(name, at, std::max<std::size_t>(digits, 1));
    at += std::max<std::size_t>(digits, 1);
  }
  return key;
}

/// In lower case.
inline std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension)
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  return extension;
}

/// Not a folder, and not one of the hidden files that copying from a Mac leaves.
inline bool is_tensor_file(const std::filesystem::directory_entry& entry) {
  const std::string kind = extension_of(entry.path());
  std::error_code ignored;
  return (kind == ".npy" || kind == ".bin" || kind == ".raw") && !entry.is_directory(ignored) &&
         !entry.path().filename().string().starts_with("._");
}

/// A tensor without elements is kept, so that the report lists it.
inline Status add_file(const std::filesystem::path& path, OtherSide& dump) {
  ARMQ_LET(file, read_file(path));
  const std::string name = path.filename().string();
  dump.files.push_back(path.string());
  if (extension_of(path) != ".npy") {
    dump.raw.push_back({name, tensor_of(DType::uint8, {std::ssize(file)}, file)});
  } else {
    Result<Tensor> tensor = read_npy(file);
    if (!tensor) return tensor.error().at(path.string());
    dump.arrays.push_back({name, tensor->size() == 0 ? Tensor() : std::move(*tensor)});
  }
  return {};
}

}  // namespace detail::analysis

/// Whether a path is one for `read_dump`, rather than that of a model.
inline bool is_dump(const std::filesystem::path& place) {
  std::error_code ignored;
  return std::filesystem::is_directory(place, ignored) ||
         detail::analysis::extension_of(place) == ".npy";
}

/// The `.npy`, `.bin` and `.raw` files of a folder, or one `.npy` file.
inline Result<OtherSide> read_dump(const std::filesystem::path& place) {
  namespace analysis = detail::analysis;
  namespace fs = std::filesystem;
  std::vector<std::pair<std::string, fs::path>> files;
  std::error_code why;
  if (analysis::extension_of(place) == ".npy" && !fs::is_directory(place, why)) {
    files.emplace_back("", place);
  } else {
    for (fs::directory_iterator entry(place, why); !why && entry != fs::end(entry);
         entry.increment(why))
      if (analysis::is_tensor_file(*entry))
        files.emplace_back(analysis::natural_key(entry->path().filename().string()), entry->path());
    if (why) return detail::io_error(place, "list", why);
  }
  if (files.empty())
    return Error(Errc::invalid, place.string(), ": holds no .npy, .bin or .raw file");
  std::ranges::sort(files);

  OtherSide dump{place.string()};
  for (const auto& [key, path] : files) ARMQ_TRY(analysis::add_file(path, dump));
  return dump;
}

}  // namespace armq
