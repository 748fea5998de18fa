#include <memory>
#include <string>
#include <vector>

#include "armq/data/labels.hpp"
#include "tests/fuzz/exercise.hpp"

/// A file of labels, and one of the names of classes.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace armq;
  const detail::data::Source file =
      std::make_shared<detail::MemorySource>(fuzz::bytes_at(bytes, size));
  static_cast<void>(detail::data::class_names_in(*file));
  const std::vector<std::string> files{"0.npy", "1.npy", "2.npy", "a.npy"}, names{"cat", "2", "0"};
  for (const LabelOptions& options :
       {LabelOptions{}, LabelOptions{1, 3}, LabelOptions{4, 3, files},
        LabelOptions{4, 3, {}, names, "", -1}, LabelOptions{4, 3, files, names, "2"}}) {
    const Result<Labels> labels = detail::data::labels_in(file, options);
    if (!labels) continue;
    if (options.samples != 0 && std::ssize(*labels) != options.samples)
      fuzz::stop("the labels are not as many as the samples");
    for (const std::int32_t label : *labels)
      if (label < 0 || (options.classes != 0 && label >= options.classes))
        fuzz::stop("a label is no class");
  }
  return 0;
}
