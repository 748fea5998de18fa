#include "armq/formats/file.hpp"
#include "cli/formats.hpp"
#include "cli/session.hpp"

namespace armq::cli {

Result<Exit> lower(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_TRY(check_target_name(options.target));
  ARMQ_LET(model, session.read_as_tosa());
  ARMQ_LET(refused, refusals(model, options.target));
  if (!refused.empty()) {
    Text reasons;
    for (const Error& error : refused) reasons << (reasons.empty() ? "" : ". ") << error.message();
    return Error(Errc::unsupported, options.model, ": the target ", options.target,
                 " refuses it: ", reasons);
  }
  ARMQ_LET(file, session.named(formats::write_tosa(model.graph)));
  ARMQ_TRY(write_file(options.out, file));
  return session.finish();
}

}  // namespace armq::cli
