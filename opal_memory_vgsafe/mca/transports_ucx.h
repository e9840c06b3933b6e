// Leads every buffer that Open MPI gives to UCX past the guard.
#pragma once

#include "mca/transports_interpose.h"

namespace vgsafe::mca::transports {

// Call these before the component is opened.
void adopt_pml_ucx(mca_base_component_t& component) noexcept;
void adopt_osc_ucx(mca_base_component_t& component) noexcept;

void close_ucx() noexcept;

}  // namespace vgsafe::mca::transports
