// vgsafe's parameters and counters, as Open MPI's variables.
#pragma once

#include "mca/entry_points.h"

namespace vgsafe::mca::variables {

void register_all(const mca_base_component_t& component) noexcept;
// Takes over what the user set. False, after a message for each bad value, if there was one.
[[nodiscard]] bool apply() noexcept;
void print_counters_if_asked() noexcept;

}  // namespace vgsafe::mca::variables
