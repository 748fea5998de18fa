// It instantiates no kernel, which would take far longer than all the rest of this test.
#include <armq/armq.hpp>

int main() {
  const auto quarters = armq::Quantization::of(armq::DType::int8, 0.25, 3);
  const std::int64_t code = armq::quantize(1.5F, quarters);
  return code == 9 && armq::dequantize(code, quarters) == 1.5F ? 0 : 1;
}
