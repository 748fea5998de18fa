#include <ostream>

#include "cli/targets.hpp"
#include "cli/text.hpp"

namespace armq::cli {

Result<Exit> check(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(verdict, verdict_of(session, options.target));
  for (const std::string& line : verdict.refusals) console.out << printable(line) << '\n';
  for (const std::string& line : verdict.warnings)
    console.out << "warning: " << printable(line) << '\n';
  console.out << printable(options.model) << ": " << verdict.target;
  const std::size_t reasons = verdict.refusals.size();
  if (reasons == 0) {
    console.out << " takes every layer\n";
    return session.finish();
  }
  console.out << " refuses it, for " << reasons << (reasons == 1 ? " reason\n" : " reasons\n");
  return session.finish(Exit::found);
}

}  // namespace armq::cli
