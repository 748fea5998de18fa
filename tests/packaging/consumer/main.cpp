#include <armq/armq.hpp>

armq::Tensor quantized(float real, const armq::Quantization& to);

int main() {
  const auto quarters = armq::Quantization::of(armq::DType::int8, 0.25, 3);
  const std::int64_t code = quantized(1.5F, quarters).integer(0);
  return code == 9 && armq::dequantize(code, quarters) == 1.5F ? 0 : 1;
}
