#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#if defined(__linux__) || defined(__APPLE__)
#include <unistd.h>
#endif
#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace armq::detail {

/// The number that a file of the system holds, if it is there and holds one.
inline std::int64_t number_in(const char* path, std::int64_t otherwise) {
  std::FILE* const file = std::fopen(path, "r");
  if (file == nullptr) return otherwise;
  char text[32] = {};
  const bool has_line = std::fgets(text, sizeof text, file) != nullptr;
  static_cast<void>(std::fclose(file));
  const std::int64_t number = has_line ? std::strtoll(text, nullptr, 10) : 0;
  return number > 0 ? number : otherwise;
}

/// What a run may take by default: three quarters of the memory of the machine, or of the
/// container. Zero where the system does not say.
inline std::int64_t memory_for_runs() {
  static const std::int64_t whole = [] {
    std::int64_t bytes = 0;
#if defined(__linux__) || defined(__APPLE__)
    bytes = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
    bytes = std::min(bytes, number_in("/sys/fs/cgroup/memory.max", bytes));
    bytes = std::min(bytes, number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", bytes));
#endif
    return bytes;
  }();
  return std::min<std::int64_t>(whole / 4 * 3, PTRDIFF_MAX);
}

/// glibc keeps what was freed in pieces for later pieces, and so not for one large block.
inline void return_freed_memory() {
#if defined(__GLIBC__)
  ::malloc_trim(0);
#endif
}

}  // namespace armq::detail
