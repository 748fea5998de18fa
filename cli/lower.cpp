#include <ostream>

#include "armq/formats/file.hpp"
#include "cli/formats.hpp"
#include "cli/targets.hpp"
#include "cli/text.hpp"

namespace armq::cli {

Result<Exit> lower(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(verdict, verdict_of(session, options.target));
  if (!verdict.refusals.empty()) {
    Text reasons;
    for (const std::string& line : verdict.refusals)
      reasons << (reasons.empty() ? "" : ". ") << line;
    return Error(Errc::unsupported, options.model, ": ", reasons);
  }
  ARMQ_LET(file, session.named(formats::write_tosa(verdict.model.graph)));
  ARMQ_TRY(write_file(options.out, file));
  for (const std::string& line : verdict.warnings)
    console.err << "armq: warning: " << printable(words(options.model, ": ", line)) << '\n';
  return session.finish();
}

}  // namespace armq::cli
