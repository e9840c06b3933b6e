// Merges the results of many ranks into one report.
#pragma once

#include "cli/inputs.h"
#include "cli/report.h"

namespace vgsafe::cli {

Report merge(const Inputs& inputs);

}  // namespace vgsafe::cli
