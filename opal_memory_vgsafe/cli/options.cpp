#include "cli/options.h"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "cli/ranks.h"
#include "cli/status.h"

namespace vgsafe::cli {
namespace {

namespace po = boost::program_options;

constexpr const char* kOverview = R"help(Usage: vgsafe COMMAND [OPTION...]

Runs MPI programs under Valgrind, and gives one report for the whole job.

  run -n 4 ./app ARGS    launch with mpirun, then report
  exec ./app ARGS        run one rank; put mpirun or srun in front
  report [DIR|FILE...]   merge results, or your own Valgrind XML and Massif files
  doctor                 say whether vgsafe is active here, and if not, why
  env                    set up a shell: eval "$(vgsafe env)"

`vgsafe COMMAND --help` lists a command's options, and `vgsafe --version` gives the version.
)help";

constexpr const char* kStatuses = R"(
Exit status: 0 clean, 1 problems found, 2 wrong use, 3 the program failed or its results are
incomplete, 130 interrupted.
)";

// mpirun's common options, with the number of words that follow each.
const std::map<std::string_view, std::size_t> kMpirunOptions{{"mca", 2},
                                                             {"gmca", 2},
                                                             {"prtemca", 2},
                                                             {"pmixmca", 2},
                                                             {"x", 1},
                                                             {"H", 1},
                                                             {"host", 1},
                                                             {"hostfile", 1},
                                                             {"machinefile", 1},
                                                             {"N", 1},
                                                             {"npernode", 1},
                                                             {"map-by", 1},
                                                             {"rank-by", 1},
                                                             {"bind-to", 1},
                                                             {"wdir", 1},
                                                             {"timeout", 1},
                                                             {"oversubscribe", 0},
                                                             {"use-hwthread-cpus", 0},
                                                             {"tag-output", 0},
                                                             {"report-bindings", 0},
                                                             {"allow-run-as-root", 0}};

const po::value_semantic* value(const char* name) {
  return po::value<std::string>()->value_name(name);
}

po::options_description describe(const std::string& command) {
  constexpr unsigned kWidth = 100;
  po::options_description options{"Options", kWidth};
  auto add = options.add_options();
  if (command == "run") add("np,n", value("N"), "number of ranks (default: mpirun's)");
  if (command == "run" || command == "exec") {
    add("tool", value("TOOL"),
        "memcheck (default), massif, callgrind, helgrind, drd, dhat, or none for a native run");
    add("ranks", value("LIST"), "use the tool on these ranks only, such as 0,3 or 0-3,7");
    add("heap", "preload vgsafe's heap, so that all of malloc's memory stays pinned");
    add("results,o", value("DIR"), "where each run gets a folder (default: vgsafe-results)");
    add("valgrind", value("'ARGS'"), "options for Valgrind; a bare --NAME=VALUE goes to it too");
  }
  if (command == "run") {
    add("mpirun", value("'ARGS'"),
        "options for mpirun; common ones such as --mca, -x, --host and --map-by go to it bare");
  }
  if (command == "run" || command == "report") {
    add("baseline", value("OLD"), "fail only on problems that are not in this JSON report or run");
    add("html", value("FILE"), "write one self-contained page; a FILE of - is standard output");
    add("json", value("FILE"), "write the report as JSON");
    add("junit", value("FILE"), "write it as JUnit XML");
    add("sarif", value("FILE"), "write it as SARIF 2.1.0");
    add("verbose,v", "print every problem, frame and rank");
  }
  add("help,h", "print this help");
  return options;
}

std::string help_for(const std::string& command) {
  const std::map<std::string, const char*> usages{
      {"run",
       " [OPTION...] PROGRAM [ARGUMENT...]\n\nLaunches PROGRAM with mpirun, each rank under "
       "Valgrind, then prints one report on standard error."},
      {"exec",
       " [OPTION...] PROGRAM [ARGUMENT...]\n\nRuns one rank under Valgrind, and exits as PROGRAM "
       "does. Put mpirun or srun in front, then use\n`vgsafe report`. With neither in front, it "
       "reports and exits as `vgsafe run` does."},
      {"report",
       " [OPTION...] [DIR|FILE...]\n\nMerges a run's results, or Valgrind XML and Massif files. Of "
       "several runs in DIR, it takes the\nlatest. The default is vgsafe-results."},
      {"doctor",
       " [--mca NAME VALUE]...\n\nSays whether vgsafe is active in jobs started from this shell, "
       "and if not, why and what to "
       "type.\nIt exits with 1 if not. Give it the --mca options that you give mpirun."},
      {"env",
       "\n\nPrints the commands that set up a POSIX shell for this install, without selecting "
       "vgsafe.\nUse it as: eval \"$(vgsafe env)\""}};
  std::ostringstream text;
  text << "Usage: vgsafe " << command << usages.at(command) << "\n\n" << describe(command);
  if (command == "run" || command == "report") text << kStatuses;
  return text.str();
}

// Claims the words that are not vgsafe's own: all from the program on, and bare options for mpirun
// and Valgrind.
std::vector<po::option> claim_foreign(Words& rest, const std::string& command,
                                      const po::options_description& own) {
  const auto claim = [&](const char* key, std::size_t words) {
    if (words > rest.size()) refuse("{} needs {}", rest.front(), counted(words - 1, "value"));
    const auto end = rest.begin() + static_cast<std::ptrdiff_t>(words);
    po::option claimed{key, {rest.begin(), end}};
    claimed.unregistered = true;
    rest.erase(rest.begin(), end);
    return std::vector{claimed};
  };
  std::string word = rest.front();
  if (word == "--") {
    rest.erase(rest.begin());
    return claim("(operands)", rest.size());
  }
  if (!word.starts_with('-') || word == "-") {
    return claim("(operands)", command == "report" ? 1 : rest.size());
  }
  if (command == "doctor" && is_any(word, {"--mca", "-mca"})) return claim("(mpirun)", 3);
  const bool launches = command == "run" || command == "exec";
  if (command == "run" && (word == "-np" || word == "--n")) word = rest.front() = "-n";
  const bool is_long = word.starts_with("--");
  const std::size_t dashes = is_long ? 2 : 1;
  const std::size_t equals = word.find('=');
  const bool has_value = equals != std::string::npos;
  const std::string name = word.substr(dashes, equals - dashes);
  if (const auto found = kMpirunOptions.find(name);
      command == "run" && found != kMpirunOptions.end()) {
    if (has_value) {
      rest.front() = word.substr(equals + 1);
      rest.insert(rest.begin(), word.substr(0, equals));
    }
    return claim("(mpirun)", 1 + found->second);
  }
  const po::option_description* option = own.find_nothrow(is_long ? name : word, false);
  if (option == nullptr) {
    return launches && is_long && has_value ? claim("(valgrind)", 1) : std::vector<po::option>{};
  }
  // Boost takes a separate value for an option if it looks like one, as in `-o results`.
  if (option->semantic()->min_tokens() > 0 && !has_value) {
    const bool takes_options = is_any(name, {"mpirun", "valgrind"});
    if (rest.size() < 2 || rest[1].empty() || (rest[1].starts_with("--") && !takes_options)) {
      refuse("{} needs a value", word);
    }
    rest[1].insert(0, "--" + option->long_name() + "=");
    rest.erase(rest.begin());
  }
  return {};
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

void take(Options& options, const po::option& option) {
  const std::string& key = option.string_key;
  const std::string text = option.value.empty() ? "" : option.value.front();
  if (key == "(operands)") return append(options.operands, option.value);
  if (key == "(mpirun)") return append(options.mpirun, option.value);
  if (key == "(valgrind)") return append(options.check.valgrind, option.value);
  if (key == "mpirun") return append(options.mpirun, po::split_unix(text));
  if (key == "valgrind") return append(options.check.valgrind, po::split_unix(text));
  if (key == "help") options.help = help_for(options.command);
  if (key == "tool") options.check.tool = text;
  if (key == "ranks") options.check.ranks = RankSet::parse(text).list(Rank::kFirstJob);
  if (key == "heap") options.check.heap = true;
  if (key == "results") options.results = text;
  if (key == "baseline") options.report.baseline = text;
  if (key == "verbose") options.report.verbose = true;
  if (is_any(key, {"html", "json", "junit", "sarif"})) options.report.files[key] = text;
  if (key == "np") {
    options.rank_count = to_number<int>(text);
    if (options.rank_count.value_or(0) < 1) refuse("-n takes a number of ranks, not '{}'", text);
  }
}

void validate(const Options& options) {
  const CheckOptions& check = options.check;
  if (is_any(options.command, {"run", "exec"}) && options.operands.empty()) {
    refuse("no program to run; see `vgsafe {} --help`", options.command);
  }
  if (is_any(options.command, {"doctor", "env"}) && !options.operands.empty()) {
    refuse("`vgsafe {}` takes no argument", options.command);
  }
  if (!is_any(check.tool, {"memcheck", "massif", "callgrind", "helgrind", "drd", "dhat", "none"})) {
    refuse("no tool '{}': choose memcheck, massif, callgrind, helgrind, drd, dhat or none",
           check.tool);
  }
  for (const std::string& word : check.valgrind) {
    if (!check.uses_valgrind()) refuse("{} is for Valgrind, but the tool is none", word);
    if (!word.starts_with('-')) refuse("'{}' is not an option for Valgrind", word);
    const std::string name = word.substr(0, word.find('='));
    const bool redirects =
        starts_with_any(name, {"--xml", "--log-"}) || name.ends_with("-out-file");
    if (redirects || is_any(name, {"--tool", "--error-exitcode"})) {
      refuse("vgsafe sets Valgrind's {} itself; see `vgsafe {} --help`", name, options.command);
    }
  }
}

}  // namespace

Options parse_options(const Words& arguments) {
  Options options;
  if (arguments.empty()) refuse("no command; see `vgsafe --help`");
  options.command = arguments.front();
  if (is_any(options.command, {"--help", "-h", "help"})) options.help = kOverview;
  if (!options.help.empty() || options.command == "--version") return options;
  if (!is_any(options.command, {"run", "exec", "report", "doctor", "env"})) {
    refuse("no command '{}': choose run, exec, report, doctor or env", options.command);
  }
  const po::options_description own = describe(options.command);
  try {
    const po::parsed_options parsed =
        po::command_line_parser{Words{arguments.begin() + 1, arguments.end()}}
            .options(own)
            .style(po::command_line_style::unix_style & ~po::command_line_style::allow_guessing)
            .extra_style_parser(
                [&](Words& rest) { return claim_foreign(rest, options.command, own); })
            .allow_unregistered()
            .run();
    for (const po::option& option : parsed.options) {
      if (option.unregistered && !option.string_key.starts_with('(')) {
        refuse("unknown option {}; see `vgsafe {} --help`", option.original_tokens.front(),
               options.command);
      }
      take(options, option);
    }
  } catch (const po::error& error) {
    refuse("{}; see `vgsafe {} --help`", error.what(), options.command);
  }
  if (options.help.empty()) validate(options);
  return options;
}

}  // namespace vgsafe::cli
