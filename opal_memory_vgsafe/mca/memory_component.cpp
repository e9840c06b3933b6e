// The life of vgsafe in an MPI process.
#include "mca/selection.h"

#include <cstdlib>
#include <utility>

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

constinit bool counters_printed = false;

int register_variables() {
  variables::register_all(mca_memory_vgsafe_component.memory.memoryc_version);
  return OPAL_SUCCESS;
}

int query(int* priority) {
  *priority = kAbovePatcher;
  return requested() ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE;
}

// It never advertises OPAL_MEMORY_FREE_SUPPORT: UCX and libfabric would then trust Open MPI to
// report the release of memory that they never tell it about.
int open() {
  // An error would only make Open MPI go on without vgsafe.
  if (!variables::apply()) std::exit(EXIT_FAILURE);
  mca_memory_vgsafe_component.is_open = true;
  counters_printed = false;
  tools::open();
  transports::open();
  return OPAL_SUCCESS;
}

void initialized() noexcept {
  transports::initialized();
  tools::initialized();
}

void print_counters_once() noexcept {
  if (!std::exchange(counters_printed, true)) variables::print_counters_if_asked();
}

void finalizing() noexcept {
  tools::finalizing();
  print_counters_once();
  transports::finalizing();
  mpool::forget_freed_blocks();
}

void finalized() noexcept {
  if (!std::exchange(mca_memory_vgsafe_component.is_open, false)) return;
  print_counters_once();
  transports::close();
  tools::close();
}

int close() {
  finalized();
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
    .mpi_finalizing = vgsafe::mca::finalizing,
    .mpi_finalized = vgsafe::mca::finalized,
    .rcache_opened = vgsafe::mca::rcache::take_over,
    .mpool_query = vgsafe::mca::mpool::query,
    .mpool_closing = vgsafe::mca::mpool::close,
};
