// The environment variables through which Open MPI and other programs find vgsafe.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace vgsafe::cli {

// Empty when the variable is unset.
std::string variable(const char* name);

// The value that Open MPI will give a parameter: from the environment, else the user's parameter
// file, else the site's. Empty when none sets it.
std::string mca_parameter(const std::string& name);

// `list`, colon-separated, with `entry` first and nowhere else.
std::string put_first(const std::string& entry, const std::string& list);

// The variables, as names and values, that make Open MPI find vgsafe's plugins.
std::vector<std::pair<const char*, std::string>> plugin_search_variables();

// `word` as a POSIX shell reads it back.
std::string shell_quote(std::string_view word);
std::string shell_join(const std::vector<std::string>& words);

// Commands that set up a POSIX shell for this install. They do not select vgsafe.
std::string shell_setup();

}  // namespace vgsafe::cli
