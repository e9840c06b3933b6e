#pragma once

#include "os/export.h"

namespace vgsafe::valgrind {

// Has the running tool ignore what is the MPI library's own business. False, with errno set, if the
// rules could not be handed over.
[[nodiscard]] VGSAFE_EXPORT bool suppress_library_noise() noexcept;

}  // namespace vgsafe::valgrind
