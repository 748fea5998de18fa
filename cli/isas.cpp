#include <ostream>

#include "cli/command.hpp"
#include "cli/planning.hpp"

namespace armq::cli {

Result<Exit> isas(const Options&, const Console& console) {
  for (const Isa isa : machine_isas()) console.out << name_of(isa) << '\n';
  return Exit::done;
}

}  // namespace armq::cli
