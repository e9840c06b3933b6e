#pragma once

#include "os/export.h"

namespace vgsafe::valgrind {

// In a program built with AddressSanitizer or LeakSanitizer, has the leak check pass over what the
// MPI library allocates for itself from now on. Does nothing in other programs.
VGSAFE_EXPORT void hide_library_leaks_from_sanitizer() noexcept;

}  // namespace vgsafe::valgrind
