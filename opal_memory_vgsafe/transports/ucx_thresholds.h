// The sizes at which a tagged message needs UCX's cache to be guarded.
#pragma once

#include <cstddef>
#include <string_view>

namespace vgsafe::transports::ucx {

struct Thresholds {
  // Below this UCX registers nothing, on any network.
  std::size_t smallest_registered = 0;
  // Below this a copy costs less than a proof, and the user has not asked for zero-copy.
  std::size_t smallest_worth_proving = 0;
};

// `configuration` is what ucp_config_print writes. Zeros for settings that it does not understand.
Thresholds thresholds(std::string_view configuration);

// The same for the configuration that Open MPI's contexts get, from variables and files.
Thresholds thresholds();

}  // namespace vgsafe::transports::ucx
