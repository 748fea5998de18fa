#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "cli/command.hpp"

namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

int main(int argc, char** argv) {
  // A file that grows beyond the system's limit is then an error like any other.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const bool has_colour =
      isatty(STDOUT_FILENO) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  const armq::cli::Console console{std::cout, std::cerr, isatty(STDERR_FILENO) != 0, has_colour};
  return static_cast<int>(armq::cli::execute({argv + 1, argv + argc}, console));
}
