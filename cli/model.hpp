#pragma once

// `load`, on the readers of formats.hpp.

#include <cstddef>
#include <filesystem>
#include <span>

#include "armq/formats/loader.hpp"
#include "cli/lowering.hpp"

namespace armq::cli {

Result<Model> load(const std::filesystem::path& path, const LoadOptions& options = {});

Result<Model> read_model(const std::filesystem::path& path,
                         const detail::reading::Request& request);

/// From bytes that were read from `place`, if that is not empty. No error names it.
Result<Model> read_model(std::span<const std::byte> file, const detail::reading::Request& request,
                         const std::filesystem::path& place = {});

}  // namespace armq::cli
