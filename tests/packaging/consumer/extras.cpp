// The optional components: a model goes through a TOSA file, and runs on the compiled kernels.
#include "other.hpp"

namespace {

armq::Result<bool> rectifies() {
  ARMQ_LET(file, armq::write_tosa(rectifier()));
  ARMQ_LET(graph, armq::read_tosa(file));
  ARMQ_LET(plan, armq::make_plan(graph, armq::best_isa()));
  armq::Arena arena = plan.arena();
  plan.input<std::int8_t>(arena)[0] = -5;
  plan.input<std::int8_t>(arena)[1] = 7;
  ARMQ_TRY(plan.run(arena));
  const auto results = plan.output<std::int8_t>(arena);
  return results[0] == 0 && results[1] == 7 && plan.isa() != armq::Isa::reference;
}

}  // namespace

int main() {
  const armq::Result<bool> outcome = rectifies();
  return outcome && *outcome ? 0 : 1;
}
