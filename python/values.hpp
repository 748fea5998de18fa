#pragma once

// Text, arrays and errors, between Python and C++.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <memory>

#include "armq/analysis/terminal.hpp"
#include "python/data.hpp"

namespace armq::python {

namespace nb = nanobind;

/// A model's names need not be UTF-8.
inline nb::str text(std::string_view raw) { return nb::str(detail::printable(raw).c_str()); }

template <class Lines>
nb::list texts(const Lines& lines) {
  nb::list all;
  for (const auto& line : lines) all.append(text(detail::printable_line(concat(line).view())));
  return all;
}

/// Python's paths need not be UTF-8 either, so they come as bytes.
inline std::string string_of(const nb::bytes& raw) { return {raw.c_str(), raw.size()}; }

inline std::span<const std::byte> span_of(const nb::bytes& raw) {
  return {static_cast<const std::byte*>(raw.data()), raw.size()};
}

inline nb::bytes bytes_of(const std::vector<std::byte>& raw) {
  return nb::bytes(raw.data(), raw.size());
}

inline nb::bytes bytes_of(const std::string& raw) { return nb::bytes(raw.data(), raw.size()); }

/// Does the work without the GIL, and raises its error.
template <class Work>
auto released(const Work& work) {
  auto result = [&] {
    const nb::gil_scoped_release release;
    return work();
  }();
  if (result) return *std::move(result);
  const Errc code = result.error().code();
  const char* kind = code == Errc::invalid       ? "InvalidError"
                     : code == Errc::unsupported ? "UnsupportedError"
                     : code == Errc::limit       ? "LimitError"
                                                 : "FileError";
  const nb::object type = nb::module_::import_("armq._errors").attr(kind);
  std::string message = detail::printable_line(result.error().message());
  if (message.ends_with("take them as codes")) message += " with codes=True";
  if (message.ends_with("add -1 to them")) message += " with label_offset=-1";
  if (message.ends_with("choose the column")) message += " with label_column=";
  if (message.ends_with("give their order")) message += " with classes=";
  if (message.ends_with("choose another output")) message += " with output=";
  if (message.ends_with("split the model")) message += " with split(target)";
  if (message.ends_with("give its shape")) message += " with load(shapes={name: (...)})";
  PyErr_SetObject(type.ptr(), nb::str(message.c_str()).ptr());
  throw nb::python_error();
}

inline nb::dlpack::dtype numpy_type(DType dtype) {
  if (dtype == DType::boolean) return nb::dtype<bool>();
  return detail::with_storage(dtype, []<class T>(T) { return nb::dtype<T>(); });
}

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

/// It shares the array's memory, and keeps it alive.
inline Result<StoredArray> stored(const std::string& name, const Array& array) {
  if (array.ndim() > max_rank)
    return Error(Errc::limit, name, ": the array has ", array.ndim(), " axes; the most is ",
                 max_rank);
  Shape shape;
  for (std::size_t axis = 0; axis < array.ndim(); ++axis)
    shape.push_back(static_cast<Index>(array.shape(axis)));
  if (!detail::has_at_most(shape, detail::data::most_elements) &&
      !detail::is_empty_within(shape, detail::limits::tensor_elements))
    return Error(Errc::invalid, name, ": the array of shape ", shape, " has too many elements");
  const std::span bytes(static_cast<const std::byte*>(array.data()), array.nbytes());
  using enum DType;
  for (const DType dtype : {float32, boolean, int8, int16, int32, int64, uint8, uint16})
    if (numpy_type(dtype) == array.dtype())
      return StoredArray{
          name, dtype, shape,
          std::make_shared<detail::MemorySource>(bytes, std::make_shared<Array>(array))};
  return Error(Errc::unsupported, name, ": the array's type is not one of armq's");
}

/// From a dictionary of arrays by their names.
inline Inputs inputs_in(const nb::dict& named) {
  Inputs inputs;
  for (const auto& [key, value] : named) {
    Result<StoredArray> array = stored(nb::cast<std::string>(key), nb::cast<Array>(value));
    inputs.arrays.push_back(array ? std::move(*array) : released([&] { return array; }));
  }
  return inputs;
}

inline std::vector<NamedTensor> arrays_of(const nb::dict& named) {
  std::vector<NamedTensor> arrays;
  const Inputs inputs = inputs_in(named);
  arrays.reserve(inputs.arrays.size());
  for (const StoredArray& array : inputs.arrays)
    arrays.push_back({array.name, released([&] { return array.whole(); })});
  return arrays;
}

inline std::vector<std::string> strings_of(const nb::list& all) {
  std::vector<std::string> strings;
  for (const nb::handle raw : all) strings.push_back(string_of(nb::cast<nb::bytes>(raw)));
  return strings;
}

inline nb::tuple tuple_of(const Shape& shape) {
  nb::list extents;
  for (const Index extent : shape) extents.append(extent);
  return nb::tuple(extents);
}

inline nb::object array_of(Tensor tensor) {
  auto owned = std::make_unique<Tensor>(std::move(tensor));
  const std::vector<std::size_t> shape(owned->shape().begin(), owned->shape().end());
  const nb::capsule owner(owned.get(), [](void* at) noexcept { delete static_cast<Tensor*>(at); });
  Tensor& kept = *owned.release();
  return nb::ndarray<nb::numpy>(kept.bytes().data(), shape.size(), shape.data(), owner, nullptr,
                                numpy_type(kept.dtype()))
      .cast();
}

inline nb::list list_of(std::vector<Tensor> tensors) {
  nb::list arrays;
  for (Tensor& tensor : tensors) arrays.append(array_of(std::move(tensor)));
  return arrays;
}

}  // namespace armq::python
