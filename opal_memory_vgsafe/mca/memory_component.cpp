// The life of vgsafe in an MPI process.
#include "mca/entry_points.h"

#include <atomic>
#include <cstdlib>

#include "mca/admission.h"
#include "mca/compat.h"
#include "mca/mpool_module.h"
#include "mca/rcache_module.h"
#include "mca/tools.h"
#include "mca/transports.h"
#include "mca/variables.h"

extern "C" {
VGSAFE_EXPORT extern vgsafe::mca::EntryPoints mca_memory_vgsafe_component;
}

namespace vgsafe::mca {
namespace {

constexpr int kAbovePatcher = 100;

// From the end of MPI's start to the beginning of its shutdown.
constinit std::atomic<bool> running{false};

int register_variables() {
  // Where another Open MPI is asked for vgsafe, the admission ends the job.
  if (!fits_open_mpi() && !admitted()) return OPAL_ERR_NOT_AVAILABLE;
  variables::register_all(mca_memory_vgsafe_component.memory.memoryc_version);
  return OPAL_SUCCESS;
}

int query(int* priority) {
  *priority = kAbovePatcher;
  return admitted() ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE;
}

void initialized() noexcept {
  if (!mca_memory_vgsafe_component.is_open || running.exchange(true)) return;
  tools::initialized();
}

void finalizing() noexcept {
  if (!running.exchange(false)) return;
  tools::finalizing();
  variables::print_counters_if_asked();
  mpool::forget_freed_blocks();
}

void world_finalizing() noexcept {
  if (!compat::sessions_are_open()) finalizing();
}

// It never advertises OPAL_MEMORY_FREE_SUPPORT: UCX and libfabric would then trust Open MPI to
// report the release of memory that they never tell it about.
int open() {
  // An error would only make Open MPI go on without vgsafe.
  if (!variables::apply()) std::exit(EXIT_FAILURE);
  mca_memory_vgsafe_component.is_open = true;
  compat::open({.started = initialized, .last_ending = finalizing});
  tools::open();
  transports::open();
  return OPAL_SUCCESS;
}

int close() {
  mca_memory_vgsafe_component.is_open = false;
  transports::close();
  tools::close();
  return OPAL_SUCCESS;
}

constexpr mca_base_component_t description() {
  mca_base_component_t base = component({OPAL_MEMORY_BASE_VERSION_2_0_0}, open, close);
  base.mca_register_component_params = register_variables;
  return base;
}

int ignore_range(void* /*base*/, std::size_t /*size*/, std::uint64_t /*cookie*/) {
  return OPAL_SUCCESS;
}

}  // namespace
}  // namespace vgsafe::mca

constinit vgsafe::mca::EntryPoints mca_memory_vgsafe_component{
    .memory =
        {
            .memoryc_version = vgsafe::mca::description(),
            .memoryc_query = vgsafe::mca::query,
            .memoryc_register = vgsafe::mca::ignore_range,
            .memoryc_deregister = vgsafe::mca::ignore_range,
            .memoryc_set_alignment = [](int /*use_memalign*/, std::size_t /*threshold*/) {},
        },
    .mpi_initialized = vgsafe::mca::initialized,
    .mpi_finalizing = vgsafe::mca::world_finalizing,
    .rcache_opened = vgsafe::mca::rcache::take_over,
    .mpool_query = vgsafe::mca::mpool::query,
    .mpool_closing = vgsafe::mca::mpool::close,
};
