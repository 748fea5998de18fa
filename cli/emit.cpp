#include <filesystem>
#include <span>
#include <string>
#include <utility>

#include "armq/formats/file.hpp"
#include "cli/header.hpp"
#include "cli/planning.hpp"
#include "cli/session.hpp"

namespace armq::cli {

Result<Exit> emit(const Options& options, const Console& console) {
  Session session(options, console);
  const std::optional<Isa> isa = options.isa.empty() ? Isa::portable : firmware_isa(options.isa);
  if (!isa)
    return Error(Errc::unsupported, "firmware is for portable or helium, not for '", options.isa,
                 "'");
  const std::string name =
      options.name.empty() ? namespace_name_for(std::filesystem::path(options.out).stem().string())
                           : options.name;
  ARMQ_TRY(check_namespace_name(name));

  ARMQ_LET(model, session.read());
  ARMQ_TRY(session.lower(model));
  ARMQ_LET(text, session.named(header_of(std::move(model.graph), name, *isa, options.plan)));
  ARMQ_TRY(write_file(options.out, std::as_bytes(std::span(text))));
  return session.finish();
}

}  // namespace armq::cli
