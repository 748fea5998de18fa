#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>

#include "armq/kernels/conv/plan.hpp"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace armq {

/// Zeroed memory on the heap, aligned as a plan needs it. Any other such memory serves as well.
class Arena {
 public:
  static constexpr Index alignment = detail::kernel_alignment;

  explicit Arena(Index bytes = 0) : size_(static_cast<std::size_t>(bytes)) {
    // With small pages, a large network spends several percent of its time on missed translations.
    const bool huge = size_ >= huge_page / 2;
    const auto unit = static_cast<Index>(huge ? huge_page : std::size_t{alignment});
    const auto whole = static_cast<std::size_t>(huge ? detail::round_up(bytes, unit) : bytes);
    const Release release{static_cast<std::align_val_t>(unit)};
    data_ = {static_cast<std::byte*>(::operator new(whole, release.alignment)), release};
#if defined(MADV_HUGEPAGE)
    if (huge) ::madvise(data_.get(), whole, MADV_HUGEPAGE);
#endif
    std::memset(data_.get(), 0, size_);
  }

  std::byte* data() { return data_.get(); }
  const std::byte* data() const { return data_.get(); }
  operator std::span<std::byte>() & { return {data_.get(), size_}; }

 private:
  static constexpr std::size_t huge_page = std::size_t{2} << 20;

  struct Release {
    std::align_val_t alignment;
    void operator()(std::byte* data) const { ::operator delete(data, alignment); }
  };

  std::size_t size_;
  std::unique_ptr<std::byte, Release> data_{nullptr, Release{}};
};

}  // namespace armq
