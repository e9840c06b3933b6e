// Open MPI loads vgsafe's other plugins into every job. So they hold no logic and link nothing of
// vgsafe: they reach the memory plugin through this table, and only if it is selected.
#pragma once

#include "mca/compat.h"

#include <cstring>

// Several of Open MPI's headers declare no linkage of their own.
extern "C" {
#include "opal/constants.h"
#include "opal/mca/base/mca_base_framework.h"
#include "opal/mca/memory/memory.h"
#include "opal/mca/mpool/mpool.h"
}

#include "os/export.h"

namespace vgsafe::mca {

inline constexpr char kName[] = "vgsafe";

struct EntryPoints {
  opal_memory_base_component_2_0_0_t memory;
  bool is_open;
  void (*mpi_initialized)() noexcept;
  void (*mpi_finalizing)() noexcept;
  void (*rcache_opened)() noexcept;
  int (*mpool_query)(const char* hints, int* priority, mca_mpool_base_module_t** module) noexcept;
  void (*mpool_closing)() noexcept;
};

// Null unless vgsafe is the memory component in use.
inline const EntryPoints* selected() noexcept {
  if (std::strcmp(opal_memory->memoryc_version.mca_component_name, kName) != 0) return nullptr;
  const auto* entry_points = reinterpret_cast<const EntryPoints*>(opal_memory);
  return entry_points->is_open ? entry_points : nullptr;
}

// Completes a framework's version block, such as {OMPI_HOOK_BASE_VERSION_1_0_0}.
constexpr mca_base_component_t component(mca_base_component_t base, int (*open)(),
                                         int (*close)()) noexcept {
  for (std::size_t index = 0; index < sizeof kName; ++index) {
    base.mca_component_name[index] = kName[index];
  }
  constexpr int kVersion[] = {VGSAFE_VERSION_NUMBERS};
  base.mca_component_major_version = kVersion[0];
  base.mca_component_minor_version = kVersion[1];
  base.mca_component_release_version = kVersion[2];
  base.mca_open_component = open;
  base.mca_close_component = close;
  return base;
}

}  // namespace vgsafe::mca
