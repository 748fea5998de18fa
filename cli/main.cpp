#include <unistd.h>

#include <csignal>
#include <iostream>

#include "cli/command.hpp"

int main(int argc, char** argv) {
  // A file that grows beyond the system's limit is then an error like any other.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const armq::cli::Console console{std::cout, std::cerr, isatty(STDERR_FILENO) != 0};
  return static_cast<int>(armq::cli::execute({argv + 1, argv + argc}, console));
}
