#pragma once

#include <cstdint>

#include "armq/graph/builder.hpp"
#include "armq/graph/compose.hpp"

namespace armq::detail::pt2 {

/// A builder that also knows PyTorch's conversions, and that bounds what a file can make it build.
class Emitter : public Builder {
 public:
  /// `allowance` is the bytes still to be had for all that a file asks for without spelling it out:
  /// unrolled steps, tables of indices, copies of one storage.
  Emitter(const Builder& builder, std::int64_t& allowance)
      : Builder(builder), allowance_(&allowance) {}

  bool ok() const { return static_cast<bool>(graph().status()); }
  Shape shape(ValueId value) const { return graph().shape(value); }
  Index rank(ValueId value) const { return graph().rank(value); }
  DType dtype(ValueId value) const { return graph().dtype(value); }

  template <class... Parts>
  ValueId invalid(const Parts&... parts) {
    return fail(Error(Errc::invalid, parts...));
  }

  template <class... Parts>
  ValueId unsupported(const Parts&... parts) {
    return fail(Error(Errc::unsupported, parts...));
  }

  // These give false once the graph has failed, for whatever cause.

  bool has_rank(ValueId value, Index least, Index most = max_rank) {
    if (rank(value) < least || rank(value) > most)
      invalid("expected ", least, " to ", most, " axes, found the shape ", shape(value));
    return ok();
  }

  bool spend(std::int64_t bytes) {
    if (!ok()) return false;
    *allowance_ -= bytes;
    if (*allowance_ < 0)
      fail(Error(Errc::limit, "the model expands to far more than its file's size; shorten ",
                 "sequences, or keep computed tables in buffers"));
    return ok();
  }

  bool spend_nodes(std::int64_t count) { return spend(count * 512); }

  /// A constant whose element `i` is `element(i)`.
  template <class Element>
  ValueId tabulate(DType type, const Shape& extents, const Element& element) {
    if (!has_at_most(extents, limits::tensor_elements))
      return invalid("a table of shape ", extents, " is empty or too large");
    if (!spend(element_count(extents) * size_of(type))) return ValueId::none;
    Tensor tensor(type, extents);
    for (Index i = 0, count = tensor.size(); i < count; ++i) tensor.set(i, element(i));
    return constant(std::move(tensor));
  }

  /// 0, step, 2 * step... along one axis of a constant whose other axes are 1.
  ValueId iota(Index axes, Index axis, Index count, Index step = 1) {
    return tabulate(DType::int32, Shape::filled(axes, 1).with(axis, count),
                    [&](Index i) { return i * step; });
  }

  /// A number as the other operand of an element-wise operator on `partner`.
  ValueId like(ValueId partner, double number) {
    return scalar(dtype(partner), number, rank(partner));
  }

  ValueId with_number(Op kind, ValueId data, double number) {
    return op(kind, {data, like(data, number)});
  }
  ValueId scaled(ValueId data, double factor) {
    return factor == 1 ? data : with_number(Op::mul, data, factor);
  }

  ValueId apply(Function function, ValueId data, double alpha = 0, double beta = 0) {
    return op(Op::function, {convert(data, DType::float32)}, attr::Apply{function, alpha, beta});
  }

  ValueId filled(DType type, const Shape& extents, double number) {
    return compose::broadcast(*this, scalar(type, number, extents.size()), extents);
  }

  ValueId take(ValueId data, Index axis, ValueId indices) {
    return op(Op::take, {data, convert(indices, DType::int32)}, attr::Axis{axis});
  }

  ValueId truncate(ValueId real) {
    const ValueId up = with_number(Op::greater_equal, real, 0);
    const ValueId floor = apply(Function::floor, real);
    return op(Op::select, {up, floor, apply(Function::ceil, real)});
  }

  /// PyTorch's `to`. Unlike a cast it truncates, and it goes between any two types.
  ValueId convert(ValueId data, DType to) {
    const DType from = dtype(data);
    if (from == to) return data;
    if (to == DType::boolean) return op(Op::logical_not, {with_number(Op::equal, widen(data), 0)});
    if (from == DType::boolean && to == DType::float32)
      return op(Op::select, {data, scalar(to, 1, rank(data)), scalar(to, 0, rank(data))});
    return cast(cast(from == DType::float32 ? truncate(data) : data, DType::int32), to);
  }

  /// Arithmetic is in float32 or int32.
  static DType wide(DType type) { return type == DType::float32 ? type : DType::int32; }
  ValueId widen(ValueId data) { return cast(data, wide(dtype(data))); }

  /// `whole` with `part` in the place of the slice that starts at `start` of `axis`.
  ValueId overwrite(ValueId whole, ValueId part, Index axis, Index start, Index step = 1) {
    const Index extent = shape(whole)[axis];
    const Index size = shape(part)[axis];
    const Index end = start + (size - 1) * step + 1;
    if (start < 0 || step < 1 || end > extent || shape(part) != shape(whole).with(axis, size))
      return invalid("cannot put ", shape(part), " into ", shape(whole), " at ", start, " of axis ",
                     axis);
    if (step > 1) {
      const ValueId sources = tabulate(DType::int32, {extent}, [&](Index i) {
        return i >= start && i < end && (i - start) % step == 0 ? extent + (i - start) / step : i;
      });
      return take(concat({whole, part}, axis), axis, sources);
    }
    Values parts;
    if (start > 0) parts.push_back(slice(whole, axis, 0, start));
    parts.push_back(part);
    if (end < extent) parts.push_back(slice(whole, axis, end, extent - end));
    return concat(parts, axis);
  }

 private:
  std::int64_t* allowance_;
};

}  // namespace armq::detail::pt2
