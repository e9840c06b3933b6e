#include "cli/environment.h"

#include <cstdlib>
#include <fstream>

#include "cli/install.h"
#include "cli/text.h"

namespace vgsafe::cli {
namespace {

std::string parameter_in_file(const fs::path& file, const std::string& name) {
  std::string value;
  std::ifstream in{file};
  for (std::string line; std::getline(in, line);) {
    const std::size_t equals = line.find('=');
    const std::string_view text = line;
    if (equals != std::string::npos && trim(text.substr(0, equals)) == name) {
      value = trim(text.substr(equals + 1));
    }
  }
  return value;
}

// Moving a system folder to the front would hide the user's own compilers, Python and MPI.
std::string search_first(const fs::path& folder, const std::string& list) {
  const bool system = install().prefix == "/usr" || install().prefix == "/usr/local";
  if (system && contains(":" + list + ":", ":" + folder.string() + ":")) return list;
  return put_first(folder, list);
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string mca_parameter(const std::string& name) {
  if (const char* value = std::getenv(("OMPI_MCA_" + name).c_str())) return value;
  const std::string own = parameter_in_file(variable("HOME") + "/.openmpi/mca-params.conf", name);
  return own.empty() ? parameter_in_file(install().openmpi_parameters, name) : own;
}

std::string put_first(const std::string& entry, const std::string& list) {
  std::string result = entry;
  if (list.empty()) return result;
  for (const std::string_view item : split(list, ':')) {
    if (item != entry) result.append(":").append(item);
  }
  return result;
}

std::vector<std::pair<const char*, std::string>> plugin_search_variables() {
  const std::string current = mca_parameter("mca_base_component_path");
  const bool found_by_default = current.empty() && install().plugins == install().openmpi_plugins;
  // Open MPI stops at the first missing folder. So the user's, which seldom exists, comes last.
  std::error_code error;
  if (found_by_default || !fs::is_directory(install().plugins, error)) return {};
  std::vector variables{std::pair{
      "OMPI_MCA_mca_base_component_path",
      put_first(install().plugins, current.empty() ? "SYSTEM_DEFAULT:USER_DEFAULT" : current)}};
  // Unless PMIx has a path of its own, 5.0's mpirun hands it this one, and it warns of every
  // plugin.
  // ":" names no folder; an empty value makes mpirun crash when it starts another node.
  constexpr const char* kPmixPath = "PMIX_MCA_mca_base_component_path";
  if (install().openmpi_version[0] != '4') {
    variables.emplace_back(kPmixPath, variable(kPmixPath).empty() ? ":" : variable(kPmixPath));
  }
  return variables;
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=.,/:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string{word};
  }
  return "'" + replace_all(word, "'", "'\\''") + "'";
}

std::string shell_join(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_quote(word);
  return line;
}

std::string shell_setup() {
  std::string script;
  const auto set = [&](const char* name, const std::string& value) {
    script.append("export ").append(name).append("=").append(shell_quote(value)).append("\n");
  };
  const auto extend = [&](const char* name, const fs::path& folder) {
    set(name, search_first(folder, variable(name)));
  };
  for (const auto& [name, value] : plugin_search_variables()) set(name, value);
  extend("PATH", install().bin);
  // An empty entry stands for man's own folders.
  const std::string man = variable("MANPATH");
  set("MANPATH", man.empty() ? install().man.string() + ":" : search_first(install().man, man));
  extend("PKG_CONFIG_PATH", install().lib / "pkgconfig");
  extend("CMAKE_PREFIX_PATH", install().prefix);
  return script;
}

}  // namespace vgsafe::cli
