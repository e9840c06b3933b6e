// UCX copies small messages, so those need no guard.
#pragma once

#include <cstddef>
#include <string_view>

namespace vgsafe::transports::ucx {

// A size below which UCX registers no tagged message, on any network. `configuration` is what
// ucp_config_print writes. Zero for settings that it does not understand.
std::size_t smallest_registered(std::string_view configuration);

// The same for the configuration that Open MPI's contexts get, from variables and files.
std::size_t smallest_registered();

}  // namespace vgsafe::transports::ucx
