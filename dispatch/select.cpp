// Compiled without flags for any instruction set.

#include "armq/kernels/dispatch.hpp"
#include "armq/kernels/isa/detect.hpp"
#include "armq/kernels/reference_table.hpp"

namespace armq::detail {

namespace built {
extern const KernelTable portable, avx2, avxvnni, avx512vnni, neon, dotprod, i8mm;
}

namespace {

/// Slowest first.
constexpr const KernelTable* tables[] = {
    &reference_kernels, &built::portable,
#if defined(__x86_64__)
    &built::avx2,       &built::avxvnni,  &built::avx512vnni,
#elif defined(__aarch64__)
    &built::neon,       &built::dotprod,  &built::i8mm,
#endif
};

}  // namespace

const KernelTable* find_kernels(Isa isa) {
  for (const KernelTable* table : tables)
    if (table->isa == isa && processor_runs(isa)) return table;
  return nullptr;
}

const KernelTable& best_kernels() {
  const KernelTable* best = &reference_kernels;
  for (const KernelTable* table : tables)
    if (processor_runs(table->isa)) best = table;
  return *best;
}

}  // namespace armq::detail
