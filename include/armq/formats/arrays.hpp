#pragma once

// The files of a run: its inputs, and its folder of results.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/named_tensor.hpp"
#include "armq/core/strings.hpp"
#include "armq/formats/file.hpp"
#include "armq/formats/folder.hpp"
#include "armq/formats/npy.hpp"

namespace armq {
namespace detail::results {

constexpr bool is_name_character(char c) { return is_word_character(c) || c == '-'; }

/// Short, and with `_` for all but ASCII letters, digits and `-`.
inline std::string file_name_part(std::string_view name) {
  constexpr std::size_t longest = 100;
  std::string part(name.substr(0, longest));
  for (char& c : part)
    if (!is_name_character(c)) c = '_';
  return part;
}

/// The numbers of all `count` layers have as many digits.
inline std::string layer_file_name(std::size_t position, std::size_t count,
                                   std::string_view layer) {
  const std::string number = words(position), zeros(words(count).size() - number.size(), '0');
  return words("layer_", zeros, number, '_', file_name_part(layer), ".npy");
}

/// Whether a run may write a file of this name: output_NUMBER.npy or layer_NUMBER_NAME.npy.
constexpr bool is_result_name(std::string_view name) {
  if (!name.starts_with("layer_") || !name.ends_with(".npy"))
    return is_numbered(name, "output_", ".npy");
  name = name.substr(0, name.rfind('.')).substr(name.find('_') + 1);
  const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
  return digits != 0 && name.substr(digits).starts_with('_') &&
         std::ranges::all_of(name, is_name_character);
}

}  // namespace detail::results

/// `.npy` files, each named by its path. An error starts with the path.
inline Result<std::vector<NamedTensor>> read_arrays(const std::vector<std::string>& paths) {
  std::vector<NamedTensor> arrays;
  for (const std::string& path : paths) {
    ARMQ_LET(file, read_file(path));
    Result<Tensor> tensor = read_npy(file);
    if (!tensor) return tensor.error().at(path);
    arrays.push_back(
        {path, std::move(*tensor), detail::npy::header_of(file)->element.code == "f8"});
  }
  return arrays;
}

/// Writes `output_0.npy`, ... and `layer_NUMBER_NAME.npy` in place of all results of an earlier
/// run. It makes the folder and its parents. A failure leaves everything as it was.
inline Status write_results(const std::filesystem::path& folder, std::span<const Tensor> outputs,
                            std::span<const NamedTensor> layers = {},
                            const WriteOptions& options = {}) {
  using detail::words, detail::results::is_result_name, detail::results::layer_file_name;
  return detail::write_folder(folder, is_result_name, options, [&](const auto& add) -> Status {
    for (std::size_t i = 0; i < outputs.size(); ++i)
      ARMQ_TRY(add(words("output_", i, ".npy"), write_npy(outputs[i])));
    for (std::size_t i = 0; i < layers.size(); ++i)
      if (layers[i].tensor.size() != 0)
        ARMQ_TRY(
            add(layer_file_name(i, layers.size(), layers[i].name), write_npy(layers[i].tensor)));
    return {};
  });
}

}  // namespace armq
