// What differs between Open MPI's series. Include it before any of Open MPI's headers.
#pragma once

#include "ompi_config.h"

#include <cstddef>
#include <cstdint>

extern "C" {
#if OPAL_MAJOR_VERSION >= 5
// Most of 5.0's headers lead to this one, which opens two linkage blocks and closes one.
#pragma push_macro("BEGIN_C_DECLS")
#pragma push_macro("END_C_DECLS")
#undef BEGIN_C_DECLS
#undef END_C_DECLS
#define BEGIN_C_DECLS
#define END_C_DECLS
#include "opal/util/event.h"
#pragma pop_macro("BEGIN_C_DECLS")
#pragma pop_macro("END_C_DECLS")
#endif

// These two convert pointers as only C allows, in functions that vgsafe never calls.
#include "opal/class/opal_free_list.h"
#include "opal/class/opal_hash_table.h"
#include "opal/runtime/opal_progress.h"
#undef OPAL_ATOMIC_COMPARE_EXCHANGE_STRONG_PTR
#define OPAL_ATOMIC_COMPARE_EXCHANGE_STRONG_PTR(...) (__builtin_trap(), false)
#define opal_hash_table_get_value_ptr(...) (__builtin_trap(), 0)
#include "ompi/communicator/communicator.h"
#include "ompi/request/request.h"
#undef opal_hash_table_get_value_ptr

#include "opal/mca/mpool/mpool.h"
#include "opal/mca/rcache/rcache.h"
}

namespace vgsafe::mca::compat {

#if OPAL_MAJOR_VERSION >= 5
inline constexpr std::uint32_t kAcceleratorMemory = MCA_RCACHE_FLAGS_ACCELERATOR_MEM;
inline constexpr mca_base_component_t kMpoolVersion{MCA_MPOOL_BASE_VERSION_3_1_0};
#else
inline constexpr std::uint32_t kAcceleratorMemory = MCA_RCACHE_FLAGS_CUDA_GPU_MEM;
inline constexpr mca_base_component_t kMpoolVersion{MCA_MPOOL_BASE_VERSION_3_0_0};
#endif

// Open MPI 5.0 fires no hook for an MPI session. 4.1 has no sessions, and calls neither of these.
struct SessionEvents {
  void (*started)() noexcept;
  void (*last_ending)() noexcept;
};

// Call it each time that the library starts, before the functions below.
void open(SessionEvents events) noexcept;

// For the start of MPI_Finalize, which then leaves the library running.
bool sessions_are_open() noexcept;

// The alignment that the running MPI_Alloc_mem may have been asked for and did not pass on, or 0.
std::size_t unpassed_alignment_hint() noexcept;

}  // namespace vgsafe::mca::compat
