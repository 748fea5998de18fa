#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "armq/firmware/emit/names.hpp"
#include "armq/firmware/emit/options.hpp"

namespace armq {

/// Whether a header of this name is for C, and has a source file beside it.
inline bool is_c_header(const std::filesystem::path& header) { return header.extension() == ".h"; }

/// Fails for what `write_firmware` would refuse of any model.
inline Status check_firmware_request(const std::filesystem::path& header,
                                     const EmitOptions& options) {
  ARMQ_TRY(check_model_name(options.name));
  ARMQ_TRY(detail::firmware::check_section_name(options.section));
  if (!is_c_header(header)) {
    if (!options.layer_hook && !options.self_test) return {};
    return Error(Errc::invalid, header.string(), ": only a C header has a hook and a self-test; ",
                 "end its name with .h, and C++ can include it too");
  }
  const auto breaks_an_include = [](char c) {
    return static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\' || c == '?';
  };
  if (std::ranges::none_of(header.filename().string(), breaks_an_include)) return {};
  return Error(Errc::invalid, header.string(), ": no #include can name this file; leave out ",
               "quotes, backslashes, question marks and control characters");
}

}  // namespace armq
