#pragma once

#include <valgrind/valgrind.h>

namespace vgsafe {

inline bool under_valgrind() noexcept { return RUNNING_ON_VALGRIND != 0; }

}  // namespace vgsafe
