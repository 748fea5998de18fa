#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "armq/core/shape.hpp"
#include "armq/kernels/isa/alignment.hpp"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace armq {

/// Zeroed memory on the heap, aligned as a plan needs it. Any other such memory serves as well.
class Arena {
 public:
  static constexpr Index alignment = detail::kernel_alignment;

  explicit Arena(Index bytes = 0) : Arena(bytes, Unwritten{}) { std::memset(data_, 0, size_); }

  /// Not zeroed, so that a large one takes memory only as it is written.
  struct Unwritten {};
  Arena(Index bytes, Unwritten) : size_(static_cast<std::size_t>(bytes)) {
    const auto whole =
        static_cast<std::size_t>(is_huge() ? detail::round_up(bytes, huge_page) : bytes);
    data_ = static_cast<std::byte*>(::operator new(whole, unit()));
#if defined(MADV_HUGEPAGE)
    if (is_huge()) ::madvise(data_, whole, MADV_HUGEPAGE);
#endif
  }

  Arena(Arena&& other) noexcept
      : size_(std::exchange(other.size_, 0)), data_(std::exchange(other.data_, nullptr)) {}

  Arena& operator=(Arena&& other) noexcept {
    std::swap(size_, other.size_);
    std::swap(data_, other.data_);
    return *this;
  }

  ~Arena() { ::operator delete(data_, unit()); }

  std::byte* data() { return data_; }
  const std::byte* data() const { return data_; }
  operator std::span<std::byte>() & { return {data_, size_}; }

 private:
  static constexpr Index huge_page = Index{2} << 20;

  /// With small pages, a large network spends several percent of its time on missed translations.
  bool is_huge() const { return size_ >= huge_page / 2; }
  std::align_val_t unit() const {
    return static_cast<std::align_val_t>(is_huge() ? huge_page : alignment);
  }

  std::size_t size_;
  std::byte* data_;
};

}  // namespace armq
