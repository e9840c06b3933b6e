// What vgsafe does for Valgrind and the sanitizers in the life of an MPI process.
#pragma once

#include <span>

#include "os/settings.h"

namespace vgsafe::mca::tools {

std::span<Parameter* const> parameters() noexcept;
// Parameters that are not a Parameter: register them with Open MPI here.
void register_parameters() noexcept;

void open() noexcept;
void initialized() noexcept;
void finalizing() noexcept;
void close() noexcept;

}  // namespace vgsafe::mca::tools
