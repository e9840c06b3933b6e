// What differs between Open MPI's series.
#pragma once

#include "opal_config.h"

#include <cstdint>

#include "opal/mca/rcache/rcache.h"

namespace vgsafe::mca::compat {

#if OPAL_MAJOR_VERSION >= 5
inline constexpr std::uint32_t kAcceleratorMemory = MCA_RCACHE_FLAGS_ACCELERATOR_MEM;
#else
inline constexpr std::uint32_t kAcceleratorMemory = MCA_RCACHE_FLAGS_CUDA_GPU_MEM;
#endif

}  // namespace vgsafe::mca::compat
