#include "cli/data.hpp"

#include "armq/data/data_set.hpp"
#include "cli/model.hpp"

#if defined(ARMQ_HAS_ZLIB)
#include "armq/data/zlib.hpp"
#endif

namespace armq::cli {
namespace {

#if defined(ARMQ_HAS_ZLIB)
constexpr Inflate inflate = inflate_with_zlib;
#else
constexpr Inflate inflate = nullptr;
#endif

}  // namespace

Result<DataSet> load_with_data(const std::filesystem::path& model,
                               const std::vector<std::string>& inputs, DataOptions options) {
  options.inflate = inflate;
  const detail::data::ReadModel read = [&](const detail::reading::Request& request) {
    return read_model(model, request);
  };
  return detail::data::DataSetLoader(read, model.string(), options).load(inputs);
}

}  // namespace armq::cli
