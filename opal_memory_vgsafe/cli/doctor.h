// `vgsafe doctor`
#pragma once

#include "cli/options.h"

namespace vgsafe::cli {

// Exits with kClean if jobs started from this shell use vgsafe, and kProblems if not.
int run_doctor(const Options& options);

}  // namespace vgsafe::cli
