#pragma once

// The files of `armq emit`.

#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "armq/firmware/emit/c_source.hpp"
#include "armq/firmware/emit/paths.hpp"
#include "armq/formats/file_batch.hpp"
#include "armq/graph/model.hpp"

namespace armq {
namespace detail::firmware {

/// A file that the user did not name may only replace an earlier one of armq's.
inline Status check_is_ours(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return {};
  std::string start;
  if (fs::is_regular_file(path, ignored)) {
    const OpenFile file(std::fopen(path.string().c_str(), "rb"));
    if (!file) return io_error(path, "read", last_error());
    for (int c = 0; start.size() < signature.size() && (c = std::fgetc(file.get())) != EOF;)
      if (c != '\r') start += static_cast<char>(c);  // A checkout may have changed the line ends.
  }
  if (start == signature) return {};
  return Error(Errc::invalid, path.string(),
               ": is in the way, and armq did not write it; move it, ",
               "or write to another place");
}

inline Status write_files(const std::filesystem::path& header, const Emission& model,
                          const WriteOptions& writing) {
  FileBatch files(writing);
  const auto add = [&](const std::filesystem::path& path, const auto& write_text) -> Status {
    if (path != header) ARMQ_TRY(check_is_ours(path));
    return files.add_streamed(path, [&](const ByteSink& write) {
      write_text([&](std::string_view text) { write(std::as_bytes(std::span(text))); });
    });
  };
  if (const std::string_view joined = model.options->joined_headers; !joined.empty()) {
    if (header.filename() == joined_headers_name)
      return Error(Errc::invalid, header.string(), ": is the name of armq's own headers");
    ARMQ_TRY(add(header.parent_path() / joined_headers_name, [&](const TextSink& write) {
      write(words(signature, " --copy-headers`: all of armq that its models need.\n"));
      write(joined);
    }));
  }
  if (is_c_header(header)) {
    ARMQ_TRY(add(
        std::filesystem::path(header).replace_extension(".cpp"),
        [&](const TextSink& write) { write_c_source(model, header.filename().string(), write); }));
  }
  ARMQ_TRY(add(header, [&](const TextSink& write) {
    (is_c_header(header) ? write_c_header : write_cpp_header)(model, write);
  }));
  return files.commit();
}

}  // namespace detail::firmware

/// Plans a lowered model, or that of a `Split`, and writes it for firmware: for NAME.h a C header
/// and NAME.cpp, and for any other name a C++ header. A failure leaves every file as it was.
inline Status write_firmware(const std::filesystem::path& header, Model model,
                             const EmitOptions& options, const WriteOptions& writing = {}) {
  ARMQ_TRY(check_firmware_request(header, options));
  ARMQ_LET(emission, model.named(detail::firmware::prepare(std::move(model.graph), options)));
  return detail::firmware::write_files(header, emission, writing);
}

}  // namespace armq
