#pragma once

#include <string_view>

#include "armq/formats/tflite/control_flow.hpp"
#include "armq/formats/tflite/dilation.hpp"
#include "armq/formats/tflite/elementwise.hpp"
#include "armq/formats/tflite/layers.hpp"

namespace armq::detail::tflite {

using reading::binary, reading::real_function, reading::swapped, reading::unary, reading::variadic;

inline constexpr int unfused = -1;
inline constexpr bool keeps_codes = true;

/// Name, translation, the kind of its options, the slot of its activation.
inline constexpr Operator operators[] = {
    {"ABS", unary<Op::abs>},
    {"ADD", binary<Op::add>, 11, 0},
    {"ADD_N", variadic<Op::add>},
    {"ARG_MAX", arg_extreme<false>},
    {"ARG_MIN", arg_extreme<true>},
    {"AVERAGE_POOL_2D", average_pool_2d, 5, 5, keeps_codes},
    {"BATCH_MATMUL", batch_matmul, 101},
    {"BATCH_TO_SPACE_ND", batch_to_space, 0, unfused, keeps_codes},
    {"BROADCAST_TO", broadcast_to, 0, unfused, keeps_codes},
    {"CAST", cast},
    {"CEIL", real_function<Function::ceil>},
    {"CONCATENATION", concatenation, 10, 1},
    {"CONV_2D", conv_2d, 1, 3},
    {"CONV_3D", conv_3d, 106, 4},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose, 106, 4},
    {"COS", real_function<Function::cos>},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d, 2, 4},
    {"DEPTH_TO_SPACE", depth_to_space, 94, unfused, keeps_codes},
    {"DEQUANTIZE", reading::identity},
    {"DIV", reading::divide, 29, 0},
    {"ELU", elu},
    {"EQUAL", binary<Op::equal>},
    {"EXP", real_function<Function::exp>},
    {"EXPAND_DIMS", expand_dims, 0, unfused, keeps_codes},
    {"FILL", fill, 0, unfused, keeps_codes},
    {"FLOOR", real_function<Function::floor>},
    {"FLOOR_DIV", floor_div},
    {"FLOOR_MOD", floor_mod},
    {"FULLY_CONNECTED", fully_connected, 8, 0},
    {"GATHER", gather, 23, unfused, keeps_codes},
    {"GELU", gelu, 116},
    {"GREATER", binary<Op::greater>},
    {"GREATER_EQUAL", binary<Op::greater_equal>},
    {"HARD_SWISH", real_function<Function::hardswish>},
    {"IF", if_else, 92},
    {"L2_NORMALIZATION", l2_normalization, 12, 0},
    {"LEAKY_RELU", leaky_relu, 75},
    {"LESS", swapped<Op::greater>},
    {"LESS_EQUAL", swapped<Op::greater_equal>},
    {"LOG", real_function<Function::log>},
    {"LOGICAL_AND", binary<Op::logical_and>},
    {"LOGICAL_NOT", unary<Op::logical_not>},
    {"LOGICAL_OR", binary<Op::logical_or>},
    {"LOGISTIC", real_function<Function::sigmoid>},
    {"LOG_SOFTMAX", log_softmax},
    {"MAXIMUM", binary<Op::maximum>, 0, unfused, keeps_codes},
    {"MAX_POOL_2D", max_pool_2d, 5, 5, keeps_codes},
    {"MEAN", reduce<Op::mean>, 27},
    {"MINIMUM", binary<Op::minimum>, 0, unfused, keeps_codes},
    {"MIRROR_PAD", mirror_pad, 77, unfused, keeps_codes},
    {"MUL", binary<Op::mul>, 21, 0},
    {"NEG", unary<Op::negate>},
    {"NOT_EQUAL", not_equal},
    {"PACK", pack, 59, unfused, keeps_codes},
    {"PAD", pad, 0, unfused, keeps_codes},
    {"PADV2", pad, 0, unfused, keeps_codes},
    {"POW", reading::power},
    {"PRELU", binary<Op::prelu>},
    {"QUANTIZE", reading::identity},
    {"RANGE", range},
    {"RANK", rank},
    {"REDUCE_ALL", reduce<Op::reduce_all>, 27},
    {"REDUCE_ANY", reduce<Op::reduce_any>, 27},
    {"REDUCE_MAX", reduce<Op::reduce_max>, 27, unfused, keeps_codes},
    {"REDUCE_MIN", reduce<Op::reduce_min>, 27, unfused, keeps_codes},
    {"REDUCE_PROD", reduce<Op::reduce_product>, 27},
    {"RELU", relu},
    {"RELU6", bounded_relu<0, 6>},
    {"RELU_0_TO_1", bounded_relu<0, 1>},
    {"RELU_N1_TO_1", bounded_relu<-1, 1>},
    {"RESHAPE", reshape, 17, unfused, keeps_codes},
    {"RESIZE_BILINEAR", resize<true>, 15, unfused, keeps_codes},
    {"RESIZE_NEAREST_NEIGHBOR", resize<false>, 74, unfused, keeps_codes},
    {"REVERSE_V2", reverse, 0, unfused, keeps_codes},
    {"ROUND", real_function<Function::round>},
    {"RSQRT", real_function<Function::rsqrt>},
    {"SELECT", select, 0, unfused, keeps_codes},
    {"SELECT_V2", reading::where, 0, unfused, keeps_codes},
    {"SHAPE", shape},
    {"SIN", real_function<Function::sin>},
    {"SLICE", slice, 0, unfused, keeps_codes},
    {"SOFTMAX", softmax, 9},
    {"SPACE_TO_BATCH_ND", space_to_batch, 0, unfused, keeps_codes},
    {"SPACE_TO_DEPTH", space_to_depth, 19, unfused, keeps_codes},
    {"SPLIT", split_equally, 0, unfused, keeps_codes},
    {"SPLIT_V", split_by_sizes, 0, unfused, keeps_codes},
    {"SQRT", real_function<Function::sqrt>},
    {"SQUARE", square},
    {"SQUARED_DIFFERENCE", binary<Op::squared_difference>},
    {"SQUEEZE", squeeze, 30, unfused, keeps_codes},
    {"STRIDED_SLICE", strided_slice, 32, unfused, keeps_codes},
    {"SUB", binary<Op::sub>, 28, 0},
    {"SUM", reduce<Op::sum>, 27},
    {"TANH", real_function<Function::tanh>},
    {"TILE", tile, 0, unfused, keeps_codes},
    {"TRANSPOSE", transpose, 0, unfused, keeps_codes},
    {"TRANSPOSE_CONV", transpose_conv, 49, 3},
    {"UNPACK", unpack, 64, unfused, keeps_codes},
    {"WHILE", while_loop, 93},
    {"ZEROS_LIKE", zeros_like},
};

inline const Operator* find_operator(std::string_view name) {
  for (const Operator& row : operators)
    if (row.name == name) return &row;
  return nullptr;
}

}  // namespace armq::detail::tflite
