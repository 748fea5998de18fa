#include <ostream>

#include "cli/session.hpp"
#include "cli/text.hpp"

namespace armq::cli {

Result<Exit> check(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_TRY(check_target_name(options.target));
  ARMQ_LET(model, session.read_as_tosa());
  ARMQ_LET(refused, refusals(model, options.target));
  for (const Error& error : refused) console.out << printable(error.message()) << '\n';
  console.out << printable(options.model) << ": the target " << options.target;
  if (refused.empty()) {
    console.out << " takes every layer\n";
    return session.finish();
  }
  console.out << " refuses it, for " << refused.size()
              << (refused.size() == 1 ? " reason\n" : " reasons\n");
  return session.finish(Exit::found);
}

}  // namespace armq::cli
