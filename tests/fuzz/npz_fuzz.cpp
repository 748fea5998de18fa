#include <memory>
#include <vector>

#include "armq/data/labels.hpp"
#include "armq/data/zlib.hpp"
#include "tests/fuzz/exercise.hpp"

namespace armq::fuzz {
namespace {

/// Its halves in the wrong order must give what one read does.
void read_in_parts(const StoredArray& array) {
  constexpr std::int64_t most_bytes = 1 << 20;
  if (array.elements->size() > most_bytes) return;
  const Result<Tensor> whole = array.whole();
  if (!whole) return;
  Tensor again(array.dtype, array.shape);
  const auto half = static_cast<std::size_t>(again.size() / 2 * size_of(array.dtype));
  require(array.read(static_cast<std::int64_t>(half), again.bytes().subspan(half)),
          "a second read");
  require(array.read(0, again.bytes().first(half)), "a read further back");
  if (again != *whole) stop("an array changes when it is read in parts");
  static_cast<void>(labels_of(array, {.classes = 3}));
}

}  // namespace
}  // namespace armq::fuzz

/// An .npz or a .npy file, as a data set is read.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace armq;
  namespace data = detail::data;
  const data::Source file = std::make_shared<detail::MemorySource>(fuzz::bytes_at(bytes, size));
  if (const Result<StoredArray> array = data::open_npy(file, "x.npy")) fuzz::read_in_parts(*array);
  const Result<data::Npz> archive = data::Npz::open(file, "set.npz", inflate_with_zlib);
  if (!archive) return 0;
  static_cast<void>(data::labels_array_in(*archive, {.samples = 4, .classes = 3}));
  for (std::size_t i = 0; i < archive->size(); ++i)
    if (const Result<StoredArray> array = archive->array(i)) fuzz::read_in_parts(*array);
  return 0;
}
