#pragma once

#include <cstddef>

namespace vgsafe::mca {

// The alignment that the running MPI_Alloc_mem may have been asked for and did not pass on, or 0.
std::size_t unpassed_alignment_hint() noexcept;

}  // namespace vgsafe::mca
