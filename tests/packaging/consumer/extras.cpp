// The optional components: a header that needs the formats' dependencies, and the compiled kernels.
#include <armq/formats/tosa.hpp>
#include <armq/kernels/dispatch.hpp>

int main() {
  const bool refuses_an_empty_file = !armq::read_tosa({});
  const bool has_vector_kernels = armq::detail::best_kernels().isa != armq::Isa::reference;
  return refuses_an_empty_file && has_vector_kernels ? 0 : 1;
}
