// How the command ends.
#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace vgsafe::cli {

enum Status : int {
  kClean = 0,
  kProblems = 1,
  kWrongUse = 2,
  kProgramFailed = 3,
  kSignalBase = 128,
};

// Ends the command with one line and kWrongUse.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error{fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace vgsafe::cli
