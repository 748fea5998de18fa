#pragma once

/// What armq's passes make true of a graph, and what they rely on.
namespace armq::fact {

/// Every input of a `while_loop` is carried, and has an output.
struct LoopsCarryAllInputs {};

/// No value is unsigned, but for an end of the graph behind its RESCALE.
struct CodesAreSigned {};

/// A layer whose result is quantized, even if only after a clamp, is followed by that quantize.
struct RangesTakenFromClamps {};

/// A layer whose operand is quantized, even if it was moved since, reads that dequantize.
struct DequantizesSunk {};

/// Values carry their quantization, and each layer that can run on integers is `on_reals`.
struct QuantizationFolded {};

/// No element-wise arithmetic, comparison or sum is `on_reals`: they run in int32.
struct Int32RescalesInserted {};

/// Every convolution, pool and resize has its channels on the last axis.
struct ChannelsLast {};

/// There is no `linear`.
struct LinearsAreConvs {};

/// Every convolution and pool has two or three spatial axes.
struct WindowsHaveHeight {};

struct ConvsHaveBias {};

/// A quantized bias has the type and the scale of its accumulator.
struct BiasesAligned {};

/// No convolution reads int16 codes with a zero point.
struct Int16ConvsSymmetric {};

/// No convolution or matrix product is `on_reals`: each has an accumulator and a RESCALE.
struct OutputRescalesInserted {};

/// Only operators that a `Plan` runs are left.
struct Lowered {};

/// Every pool is two-dimensional and undilated.
struct PoolsArePlanar {};

/// Every transposed convolution is one that TOSA has.
struct TransposedConvsArePlanar {};

/// Every convolution is dense, or depthwise in two dimensions.
struct GroupsSplit {};

/// Every window's last position ends where its padded input does.
struct StridesDivide {};

/// The graph is valid TOSA 1.0.
struct Tosa {};

}  // namespace armq::fact
