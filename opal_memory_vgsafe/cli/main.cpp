#include "cli/doctor.h"
#include "cli/environment.h"
#include "cli/install.h"
#include "cli/launch.h"
#include "cli/publisher.h"

namespace vgsafe::cli {
namespace {

int say(const std::string& text) {
  print(stdout, text);
  return kClean;
}

int dispatch(std::string_view name, const Words& arguments) {
  if (base_name(name) == kRankProgram) return serve_rank(arguments);
  const Options options = parse_options(arguments);
  if (!options.help.empty()) return say(options.help);
  if (options.command == "--version") {
    return say(
        fmt::format("vgsafe {}, for Open MPI {}\n", install().version, install().openmpi_version));
  }
  if (options.command == "env") return say(shell_setup());
  if (options.command == "doctor") return run_doctor(options);
  if (options.command == "run") return run_job(options);
  if (options.command == "exec") return exec_rank(options);
  const Inputs inputs =
      find_inputs(options.operands.empty() ? Words{kDefaultResults} : options.operands);
  return Publisher{options.report}.report_on(inputs, stdout);
}

}  // namespace
}  // namespace vgsafe::cli

int main(int argc, char** argv) {
  try {
    return vgsafe::cli::dispatch(argv[0], {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "vgsafe: %s\n", vgsafe::cli::printable(error.what()).c_str());
    return vgsafe::cli::kWrongUse;
  }
}
