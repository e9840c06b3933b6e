// Over TCP and shared memory Open MPI never opens the memory framework, but it opens this plugin
// early in every job.
#include "mca/selection.h"

#include "ompi/mca/hook/hook.h"

namespace vgsafe::mca {
namespace {

int open() {
  if (!requested()) return OPAL_ERR_NOT_AVAILABLE;
  return mca_base_framework_open(&opal_memory_base_framework, MCA_BASE_OPEN_DEFAULT);
}

// The UCX components never close the memory framework, so its own close may not come.
int close() {
  const EntryPoints* memory = selected();
  if (memory == nullptr) return OPAL_SUCCESS;
  memory->mpi_finalized();
  return mca_base_framework_close(&opal_memory_base_framework);
}

void initialized(int /*argc*/, char** /*argv*/, int /*requested*/, int* /*provided*/) {
  if (const EntryPoints* memory = selected()) memory->mpi_initialized();
}

void finalizing() {
  if (const EntryPoints* memory = selected()) memory->mpi_finalizing();
}

}  // namespace
}  // namespace vgsafe::mca

extern "C" {
VGSAFE_EXPORT constinit ompi_hook_base_component_t mca_hook_vgsafe_component{
    .hookm_version = vgsafe::mca::component({OMPI_HOOK_BASE_VERSION_1_0_0}, vgsafe::mca::open,
                                            vgsafe::mca::close),
    .hookm_mpi_init_bottom = vgsafe::mca::initialized,
    .hookm_mpi_finalize_top = vgsafe::mca::finalizing,
};
}
