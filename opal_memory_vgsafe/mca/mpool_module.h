// MPI_Alloc_mem and MPI_Free_mem, on the owned pool.
#pragma once

#include "mca/entry_points.h"

namespace vgsafe::mca::mpool {

int query(const char* hints, int* priority, mca_mpool_base_module_t** module) noexcept;
// For the start of MPI_Finalize.
void forget_freed_blocks() noexcept;
void close() noexcept;

}  // namespace vgsafe::mca::mpool
