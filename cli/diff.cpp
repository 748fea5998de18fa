#include <algorithm>
#include <filesystem>
#include <ostream>
#include <utility>

#include "armq/formats/file.hpp"
#include "armq/formats/npy.hpp"
#include "cli/differences.hpp"
#include "cli/planning.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

/// Runs of digits count as numbers, so that `layer_9` comes before `layer_10`.
std::string natural_key(const std::string& name) {
  std::string key;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t digits = std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
    if (digits != 0) key.append(std::max<std::size_t>(digits, 20) - digits, '0');
    key.append(name, at, std::max<std::size_t>(digits, 1));
    at += std::max<std::size_t>(digits, 1);
  }
  return key;
}

/// In lower case.
std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension)
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  return extension;
}

/// Not a folder, and not one of the hidden files that copying from a Mac leaves.
bool is_tensor_file(const std::filesystem::directory_entry& entry) {
  const std::string kind = extension_of(entry.path());
  std::error_code ignored;
  return (kind == ".npy" || kind == ".bin" || kind == ".raw") && !entry.is_directory(ignored) &&
         !entry.path().filename().string().starts_with("._");
}

/// A tensor without elements is kept, so that the report lists it.
Status add_file(const std::filesystem::path& path, Rival& dump) {
  ARMQ_LET(file, read_file(path));
  const std::string name = path.filename().string();
  const Result<detail::npy::Header> header = detail::npy::header_of(file);
  if (extension_of(path) != ".npy") {
    dump.raw.push_back({name, Tensor(DType::uint8, {std::ssize(file)})});
    std::ranges::copy(file, dump.raw.back().tensor.bytes().begin());
  } else if (header && std::ranges::count(header->shape, 0) != 0) {
    dump.arrays.push_back({name, {}});
  } else {
    Result<Tensor> tensor = read_npy(file);
    if (!tensor) return tensor.error().at(path.string());
    dump.arrays.push_back({name, std::move(*tensor)});
  }
  return {};
}

Result<Report> diff_files(const Options& options) {
  if (options.inputs.size() != 1 || !options.against.empty())
    return Error(Errc::invalid, options.model, ": is an array, so give one more array and no ",
                 "--against; or give a model first");
  if (!options.isa.empty() || options.fuse_rescales || !options.print_after.empty() ||
      options.plan != PlanOptions())
    return Error(Errc::invalid, options.model, ": is an array, and nothing is run; --isa, ",
                 "--threads, --fuse-rescales, --print-after and the limits need a model");
  if (options.zero_point != 0 && options.scale == 0)
    return Error(Errc::invalid, "--zero-point needs --scale");
  ARMQ_LET(arrays, read_arrays({options.model, options.inputs[0]}));
  return diff_arrays(
      arrays[0], arrays[1],
      {{options.scale, options.zero_point}, options.layout, options.tolerance.value_or(0)});
}

Result<Rival> read_rival(const Options& options, const Console& console, const Graph& ours) {
  std::error_code ignored;
  if (std::filesystem::is_directory(options.against, ignored) ||
      extension_of(options.against) == ".npy")
    return read_dump(options.against);
  Options theirs;
  theirs.model = options.against;
  if (!ours.inputs().empty() && ours.rank(ours.inputs()[0]) != 0)
    theirs.batch = ours.shape(ours.inputs()[0])[0];
  Session session(theirs, console);
  ARMQ_LET(model, session.read());
  ARMQ_TRY(session.lower(model));
  return Rival{options.against, std::move(model.graph)};
}

Result<Report> diff_model(const Options& options, const Console& console, Session& session) {
  if (options.scale != 0 || options.zero_point != 0 || !options.layout.empty())
    return Error(Errc::invalid, "--scale, --zero-point and --layout describe two arrays; a model ",
                 "has its own");
  ARMQ_LET(isa, find_machine_isa(options.isa));
  Result<std::vector<Array>> arrays = read_arrays(options.inputs);
  ARMQ_LET(source, session.read(arrays ? *arrays : std::span<const Array>()));
  ARMQ_TRY(arrays);
  ARMQ_LET(samples, session.named(Samples::fit(std::move(*arrays), source.graph)));
  Model lowered = source;
  ARMQ_TRY(session.lower(lowered));
  DiffJob job{options.model, source, lowered.graph, samples,
              nullptr,       isa,    options.plan,  options.tolerance};
  if (options.against.empty()) return diff_layers(job);
  ARMQ_LET(rival, read_rival(options, console, source.graph));
  job.rival = &rival;
  return diff_layers(job);
}

Result<bool> holds_an_array(const std::string& path) {
  ARMQ_LET(file, read_file(path));
  return detail::as_text(file).starts_with(detail::npy::magic);
}

}  // namespace

Result<Rival> read_dump(const std::filesystem::path& place) {
  namespace fs = std::filesystem;
  std::vector<std::pair<std::string, fs::path>> files;
  std::error_code why;
  if (extension_of(place) == ".npy" && !fs::is_directory(place, why)) {
    files.emplace_back("", place);
  } else {
    for (fs::directory_iterator entry(place, why); !why && entry != fs::end(entry);
         entry.increment(why))
      if (is_tensor_file(*entry))
        files.emplace_back(natural_key(entry->path().filename().string()), entry->path());
    if (why) return detail::io_error(place, "list", why);
  }
  if (files.empty())
    return Error(Errc::invalid, place.string(), ": holds no .npy, .bin or .raw file");
  std::ranges::sort(files);

  Rival dump{place.string()};
  for (const auto& [key, path] : files) ARMQ_TRY(add_file(path, dump));
  return dump;
}

Result<Exit> diff(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(is_array, holds_an_array(options.model));
  ARMQ_LET(report, is_array ? diff_files(options) : diff_model(options, console, session));
  if (!options.html.empty()) {
    const std::string page = html_of(report);
    ARMQ_TRY(write_file(options.html, std::as_bytes(std::span(page))));
  }
  console.out << (options.json ? json_of(report) + '\n' : text_of(report, console.out_has_colour));
  return session.finish(report.parts() ? Exit::found : Exit::done);
}

}  // namespace armq::cli
