// A second unit with the whole library in it: a definition that is not inline fails to link.
#include <armq/armq.hpp>

armq::Tensor quantized(float real, const armq::Quantization& to) {
  armq::Tensor codes(armq::DType::int8, {1});
  codes.set(0, armq::quantize(real, to));
  return codes;
}
