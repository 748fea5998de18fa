#include <ostream>

#include "armq/formats/file.hpp"
#include "cli/targets.hpp"
#include "cli/text.hpp"

namespace armq::cli {

Result<Exit> lower(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(verdict, verdict_of(session, options.target));
  ARMQ_LET(file, session.named(file_of(verdict)));
  ARMQ_TRY(write_file(options.out, file));
  for (const std::string& line : verdict.warnings)
    console.err << "armq: warning: " << printable(words(options.model, ": ", line)) << '\n';
  return session.finish();
}

}  // namespace armq::cli
