#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/limits.hpp"
#include "armq/core/tensor.hpp"
#include "armq/formats/pt2/meta.hpp"
#include "armq/formats/pt2/zip.hpp"

namespace armq::detail::pt2 {

/// A tensor as the archive stores it: any view of a member's bytes.
struct StoredTensor {
  Meta meta;
  Bytes storage;

  /// The shape with 1 for each axis that only repeats its elements.
  Shape distinct_shape() const {
    Shape shape = meta.shape;
    for (Index axis = 0; axis < shape.size(); ++axis)
      if (meta.strides[axis] == 0) shape[axis] = 1;
    return shape;
  }

  Status check_bounds() const {
    // No overflow: the extents' product and each stride are below 2^31.
    if (meta.offset != Meta::unknown &&
        meta.last_offset() < std::ssize(storage) / meta.type.bytes())
      return {};
    return Error(Errc::invalid, meta.type.name, meta.shape, " with the strides ", meta.strides,
                 " at offset ", meta.offset, " does not fit its ", storage.size(), " bytes");
  }

  /// An element of a float64 tensor, with all its bits.
  double exact(Index at) const {
    return reading::load_element<double>(storage, meta.offset_of(at));
  }

  /// Dense, in the `distinct_shape`.
  Result<Tensor> decode() const {
    const Shape shape = distinct_shape();
    const auto width = static_cast<std::size_t>(meta.type.bytes());
    const auto from = [&](Index at) {
      return storage.subspan(static_cast<std::size_t>(at) * width);
    };
    const std::size_t size = static_cast<std::size_t>(element_count(shape)) * width;
    if (meta.lies_like({meta.type, shape, dense_strides(shape)}))
      return reading::decode(meta.type.stored, shape, from(meta.offset).first(size));
    const bool converts = !reading::is_held_as_stored(meta.type.stored) ||
                          meta.type.stored == reading::Stored::boolean;
    Tensor dense = converts ? Tensor(DType::uint8, {static_cast<Index>(size)})
                            : Tensor(reading::info(meta.type.stored).held, shape);
    std::byte* target = dense.bytes().data();
    Shape position = Shape::filled(shape.size(), 0);
    do {
      Index at = meta.offset;
      for (Index axis = 0; axis < shape.size(); ++axis) at += position[axis] * meta.strides[axis];
      target = std::copy_n(from(at).data(), width, target);
    } while (advance(position, shape));
    if (!converts) return dense;
    return reading::decode(meta.type.stored, shape, dense.bytes());
  }
};

/// The program and the tensors of a .pt2 file. It opens none of the pickles beside them.
class Archive {
 public:
  static Result<Archive> open(Bytes file) {
    if (std::ssize(file) > limits::large_file_bytes)
      return Error(Errc::limit, "the file has more than ", limits::large_file_bytes, " bytes");
    ARMQ_LET(zip, Zip::open(file));
    Archive archive(std::move(zip));
    ARMQ_TRY(archive.read_documents());
    return archive;
  }

  Json program() const { return program_.root(); }

  /// The folder and name of the member that holds a tensor. Tensors that shared a storage share it.
  using MemberName = std::pair<std::string_view, std::string_view>;

  MemberName member_of(std::string_view path) const {
    for (const Store& store : stores_)
      if (const Json entry = store.entries[path]) return {store.folder, entry["path_name"].text()};
    return {{}, path};
  }

  /// A parameter, buffer or tensor constant, by its path in the module.
  Result<StoredTensor> tensor(std::string_view path) {
    for (const Store& store : stores_) {
      const Json entry = store.entries[path];
      if (!entry) continue;
      if (entry["use_pickle"].is_true())
        return Error(Errc::unsupported, "it is a pickle, which armq never opens; make tensor ",
                     "subclasses plain tensors before the export, and quantize with convert_pt2e");
      ARMQ_LET(meta, read_meta(entry["tensor_meta"], {}));
      if (meta.is_empty()) return StoredTensor{meta, {}};
      ARMQ_LET(bytes, zip_.read(concat(root_, store.folder, entry["path_name"].text()).view()));
      const StoredTensor stored{meta, bytes};
      ARMQ_TRY(stored.check_bounds());
      return stored;
    }
    return Error(Errc::invalid, "the archive does not hold it");
  }

 private:
  static constexpr std::int64_t schema_major = 8;

  struct Store {
    std::string_view folder, suffix;
    JsonDocument config{};
    JsonIndex entries{};
  };

  explicit Archive(Zip zip) : zip_(std::move(zip)) {}

  /// The name of the first member that starts and ends so, or nothing.
  std::string_view find(std::string_view start, std::string_view end) const {
    for (const auto& [name, member] : zip_.members())
      if (name.starts_with(start) && name.ends_with(end)) return name;
    return {};
  }

  static Error too_old() {
    return Error(Errc::unsupported, "this export has its weights in a pickle, which armq never ",
                 "opens; export it again with PyTorch 2.9 or later");
  }

  Error foreign() const {
    if (!find("", "serialized_exported_program.json").empty()) return too_old();
    const char* what = !find("", "constants.pkl").empty() ? "a TorchScript file"
                       : !find("", "data.pkl").empty()    ? "a PyTorch checkpoint"
                                                          : "a ZIP archive";
    return Error(Errc::unsupported, "this is ", what, " without an exported program; load the ",
                 "model in PyTorch and call torch.export.save(torch.export.export(model, inputs), ",
                 "\"model.pt2\")");
  }

  Result<JsonDocument> parse(std::string_view name) {
    ARMQ_LET(bytes, zip_.read(name));
    if (std::ssize(bytes) > limits::file_bytes)
      return Error(Errc::limit, name, ": has more than ", limits::file_bytes, " bytes");
    auto document = JsonDocument::parse(as_text(bytes));
    if (!document) return document.error().at(name);
    return document;
  }

  /// The name of the program: "model", or that of the first one in a package of several.
  Result<std::string_view> find_program() {
    constexpr std::string_view mark = "archive_format";
    const std::string_view marker = find("", mark);
    if (marker.empty()) return foreign();
    root_ = marker.substr(0, marker.size() - mark.size());
    const Text folder = concat(root_, "models/");
    std::string_view path = find(folder.view(), "/model.json");
    if (path.empty()) path = find(folder.view(), ".json");
    if (path.empty()) return foreign();
    return path.substr(folder.view().size(), path.rfind('.') - folder.view().size());
  }

  Status read_documents() {
    ARMQ_LET(name, find_program());
    if (const auto order = zip_.read(concat(root_, "byteorder").view());
        order && as_text(*order) != "little")
      return Error(Errc::unsupported,
                   "the weights are not little-endian; export on such a machine");
    ARMQ_LET(document, parse(concat(root_, "models/", name, ".json").view()));
    program_ = std::move(document);
    if (zip_.members().contains(concat(root_, "data/weights/", name, ".pt").view()))
      return too_old();
    if (const auto major = program()["schema_version"]["major"].integer(); major != schema_major)
      return Error(Errc::unsupported, "the program has schema version ", major.value_or(0),
                   " and armq reads version ", schema_major,
                   "; export with a PyTorch that writes it");
    for (Store& store : stores_) {
      ARMQ_LET(config, parse(concat(root_, store.folder, name, store.suffix).view()));
      store.config = std::move(config);
      store.entries.add(store.config.root()["config"]);
    }
    return {};
  }

  Zip zip_;
  std::string_view root_;
  JsonDocument program_;
  Store stores_[2] = {{"data/weights/", "_weights_config.json"},
                      {"data/constants/", "_constants_config.json"}};
};

}  // namespace armq::detail::pt2
