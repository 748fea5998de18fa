#pragma once

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "armq/formats/onnx/messages.hpp"

namespace armq::detail::onnx {

/// The files in which a model keeps its tensors. A stranger's model must not read the user's other
/// files, so these have to lie within its folder once all links are followed.
class ExternalData {
 public:
  using Path = std::filesystem::path;

  /// With an empty folder there are none.
  static ExternalData in_folder(Path folder) { return {std::move(folder), {}}; }

  /// If `model` is a link, the folder that it leads to counts as its own too. In the cache of the
  /// Hugging Face Hub, a model and its data are links into one such folder.
  static ExternalData beside(const Path& model) {
    if (model.empty()) return in_folder({});
    std::error_code ignored;
    return {model.has_parent_path() ? model.parent_path() : ".",
            std::filesystem::canonical(model, ignored).parent_path()};
  }

  /// With all links followed.
  const std::set<Path>& opened() const { return opened_; }

  /// Each file adds to the `allowance`, as the model's own does.
  Result<std::vector<std::byte>> read(const TensorMessage& message, reading::Stored stored,
                                      const Shape& shape, reading::Allowance& allowance) {
    ARMQ_LET(needed, reading::stored_bytes(stored, shape));
    ARMQ_LET(path, locate(message.location));
    ARMQ_LET(offset, parse_count(message.offset, 0));
    ARMQ_LET(length, parse_count(message.length, needed));
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    const std::int64_t size = file.tellg();
    if (!file) return Error(Errc::io, "cannot open the external data '", message.location, "'");
    if (length != needed || offset > size || length > size - offset)
      return Error(Errc::invalid, "the tensor needs ", needed, " bytes, but names ", length,
                   " at offset ", offset, " of the ", size, " in '", message.location, "'");
    if (length > limits::large_file_bytes)
      return Error(Errc::limit, "the tensor has more than ", limits::large_file_bytes, " bytes");
    if (opened_.insert(path).second)
      allowance.grant_for(static_cast<std::size_t>(std::min(size, limits::large_file_bytes)));

    std::vector<std::byte> bytes(static_cast<std::size_t>(length));
    if (!file.seekg(offset).read(reinterpret_cast<char*>(bytes.data()), length))
      return Error(Errc::io, "cannot read the external data '", message.location, "'");
    return bytes;
  }

 private:
  ExternalData(Path folder, Path linked_folder)
      : folder_(std::move(folder)), linked_folder_(std::move(linked_folder)) {}

  static Result<std::int64_t> parse_count(std::string_view text, std::int64_t otherwise) {
    if (text.empty()) return otherwise;
    std::int64_t count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error == std::errc{} && end == text.data() + text.size() && count >= 0) return count;
    return Error(Errc::invalid, "'", text, "' is no offset or length of external data");
  }

  static bool is_within(const Path& file, const Path& folder) {
    return !folder.empty() &&
           std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
               folder.end();
  }

  Result<Path> locate(std::string_view location) const {
    namespace fs = std::filesystem;
    const Error outside(Errc::invalid, "the external data '", location,
                        "' must be a file within the model's folder");
    if (folder_.empty())
      return Error(Errc::io, "the data is in '", location, "', but the model's folder is unknown");
    if (location.empty() || location.size() > 4096 || location.find('\0') != location.npos)
      return outside;
    const Path relative = Path(location).lexically_normal();
    if (relative.has_root_path() || *relative.begin() == "..") return outside;

    std::error_code error;
    const Path root = fs::canonical(folder_, error);
    Path file = error ? Path() : fs::canonical(root / relative, error);
    if (error)
      return Error(Errc::io, "cannot open the external data '", location, "': ", error.message());
    const bool is_allowed = is_within(file, root) || is_within(file, linked_folder_);
    if (!is_allowed || !fs::is_regular_file(file, error)) return outside;
    return file;
  }

  Path folder_, linked_folder_;
  std::set<Path> opened_;
};

}  // namespace armq::detail::onnx
