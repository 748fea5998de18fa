#pragma once

// A folder of .npy or raw .bin files, as one array.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/strings.hpp"
#include "armq/data/npy_source.hpp"
#include "armq/formats/common/request.hpp"

namespace armq::detail::data {

/// Numbers count by their value, so 9.npy comes before 10.npy.
inline bool is_naturally_before(std::string_view left, std::string_view right) {
  const auto take_number = [](std::string_view& text) {
    text.remove_prefix(std::min(text.find_first_not_of('0'), text.size()));
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return std::pair(digits.size(), digits);
  };
  std::string_view a = left, b = right;
  while (!a.empty() && !b.empty()) {
    if (is_ascii_digit(a[0]) && is_ascii_digit(b[0])) {
      if (const auto x = take_number(a), y = take_number(b); x != y) return x < y;
    } else if (a[0] == b[0]) {
      a.remove_prefix(1);
      b.remove_prefix(1);
    } else {
      break;
    }
  }
  return a != b ? a < b : left < right;
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower)
    if (is_ascii_letter(c)) c |= 'a' - 'A';
  return lower;
}

inline bool has_suffix(std::string_view name, std::string_view suffix) {
  return lower_case(name).ends_with(suffix);
}

/// An input, as far as it is known before there are data.
struct Wanted {
  reading::DeclaredEnd declared;
  std::optional<Shape> shape{};  ///< With the default sizes, if there are such.
  /// The other type that a raw file may have: floats for codes, or on request codes for floats.
  std::optional<DType> other_type{};
};

/// A boolean is 0 or 1, whatever byte a file has for it.
inline Source as_stored(const Source& file, DType dtype, Index count) {
  if (dtype != DType::boolean) return file;
  return std::make_shared<DecodedSource>(file, npy::Header{{"b1", dtype}, false, false, {count}});
}

/// One sample without a header. Its size tells its type.
inline Result<StoredArray> open_raw(const Source& file, const std::string& name,
                                    const Wanted& wanted) {
  const reading::DeclaredEnd& input = wanted.declared;
  if (!wanted.shape)
    return Error(Errc::invalid, name, ": a raw file has no shape, and the input '", input.name,
                 "' is ", input.spelled(), "; save it with numpy.save");
  const Index count = element_count(*wanted.shape);
  Text sizes;
  for (const std::optional<DType> dtype : {std::optional(input.dtype), wanted.other_type}) {
    if (!dtype) continue;
    if (file->size() == count * size_of(*dtype)) {
      Shape shape = *wanted.shape;
      if (shape.size() > 1 && shape[0] == 1) shape.erase(0);
      return StoredArray{name, *dtype, shape, as_stored(file, *dtype, count)};
    }
    sizes << (sizes.empty() ? "" : ", or ") << count * size_of(*dtype) << " as " << *dtype;
  }
  return Error(Errc::invalid, name, ": has ", file->size(), " bytes, but a sample of the input '",
               input.name, "' ", *wanted.shape, " has ", sizes);
}

/// An error starts with `name`.
inline Result<StoredArray> open_sample(const std::filesystem::path& path, const std::string& name,
                                       const Wanted& wanted) {
  ARMQ_LET(file, FileSource::open(path));
  ARMQ_LET(start, start_of(*file, std::ssize(npy::magic)));
  const bool is_raw = has_suffix(path.string(), ".bin") && as_text(start) != npy::magic;
  return is_raw ? open_raw(file, name, wanted) : open_npy(file, name);
}

/// The elements of one file after another. Only one is open at a time.
class FolderSource final : public ByteSource {
 public:
  /// `ends` has the offset at which each file's elements end.
  FolderSource(std::filesystem::path folder, std::vector<std::string> names,
               std::vector<std::int64_t> ends, Wanted wanted)
      : ByteSource(ends.back()),
        folder_(std::move(folder)),
        names_(std::move(names)),
        ends_(std::move(ends)),
        wanted_(std::move(wanted)) {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    while (!into.empty()) {
      const auto file =
          static_cast<std::size_t>(std::ranges::upper_bound(ends_, offset) - ends_.begin());
      const std::int64_t start = file == 0 ? 0 : ends_[file - 1];
      if (open_.name != names_[file]) {
        ARMQ_LET(array, open_sample(folder_ / names_[file], names_[file], wanted_));
        if (array.elements->size() != ends_[file] - start)
          return Error(Errc::io, names_[file], ": changed while the folder was read");
        open_ = std::move(array);
      }
      const std::int64_t size = std::min<std::int64_t>(std::ssize(into), ends_[file] - offset);
      ARMQ_TRY(open_.read(offset - start, into.first(static_cast<std::size_t>(size))));
      offset += size;
      into = into.subspan(static_cast<std::size_t>(size));
    }
    return {};
  }

  std::filesystem::path folder_;
  std::vector<std::string> names_;
  std::vector<std::int64_t> ends_;
  Wanted wanted_;
  StoredArray open_;
};

/// The names of the .npy or .bin files, in natural order, without hidden ones and `left_out`.
inline Result<std::vector<std::string>> list_samples(const std::filesystem::path& folder,
                                                     const std::filesystem::path& left_out) {
  namespace fs = std::filesystem;
  std::error_code why, ignored;
  std::vector<std::string> names;
  for (fs::directory_iterator entry(folder, why); !why && entry != fs::end(entry);
       entry.increment(why)) {
    std::string name = entry->path().filename().string();
    if (name.starts_with('.') || (!has_suffix(name, ".npy") && !has_suffix(name, ".bin"))) continue;
    if (name != left_out.filename() || !fs::equivalent(entry->path(), left_out, ignored))
      names.push_back(std::move(name));
  }
  if (why) return io_error(folder, "list", why);
  if (names.empty())
    return Error(Errc::invalid, folder.string(), ": is a folder without .npy or .bin files");
  std::ranges::sort(names, is_naturally_before);
  for (const std::string& name : names)
    if (has_suffix(name, ".bin") != has_suffix(names[0], ".bin"))
      return Error(Errc::invalid, folder.string(), ": has both .npy and .bin files, such as ",
                   names[0], " and ", name, "; keep the samples in a folder of their own");
  return names;
}

struct SampleFolder {
  StoredArray array;
  /// The files held batches of the input's rank, and those are joined. Otherwise they are stacked.
  bool is_joined = false;
};

/// It reads each file's header, so that a misfit is found before the first run.
inline Result<SampleFolder> open_folder(const std::filesystem::path& folder,
                                        const std::vector<std::string>& names,
                                        const Wanted& wanted) {
  const auto open = [&](const std::string& name) {
    return open_sample(folder / name, (folder / name).string(), wanted);
  };
  ARMQ_LET(first, open(names[0]));
  const Shape declared = wanted.declared.shape.value_or(Shape{});
  const bool may_be_batches = !declared.empty() && declared.size() == first.shape.size() &&
                              (declared[0] == 1 || declared[0] == reading::dynamic);
  bool is_joined = may_be_batches && declared[0] == 1 && first.shape[0] != 1;
  std::vector<std::int64_t> ends;
  Index rows = 0;
  for (const std::string& name : names) {
    ARMQ_LET(next, open(name));
    const bool is_batch = may_be_batches && next.shape.size() == first.shape.size() &&
                          next.shape.with(0, first.shape[0]) == first.shape;
    if (next.dtype != first.dtype || (next.shape != first.shape && !is_batch))
      return Error(Errc::invalid, next.name, ": holds ", next.dtype, next.shape, ", but ", names[0],
                   " holds ", first.dtype, first.shape, "; a folder's samples must be alike");
    is_joined |= next.shape != first.shape;
    rows += is_batch ? next.shape[0] : 0;
    ends.push_back((ends.empty() ? 0 : ends.back()) + next.elements->size());
  }
  Shape shape = first.shape;
  if (is_joined)
    shape[0] = rows;
  else if (shape.size() < max_rank)
    shape.insert(0, std::ssize(names));
  else
    return Error(Errc::limit, first.name, ": has ", max_rank, " axes, so it cannot be stacked");
  const auto elements = std::make_shared<FolderSource>(folder, names, std::move(ends), wanted);
  return SampleFolder{{folder.string(), first.dtype, shape, elements}, is_joined};
}

}  // namespace armq::detail::data
