// Over TCP and shared memory Open MPI never opens the memory framework, but it opens this plugin
// early in every job.
#include "mca/entry_points.h"

extern "C" {
#include "ompi/mca/hook/hook.h"
#include "opal/mca/memory/base/base.h"
}

#include "mca/admission.h"

namespace vgsafe::mca {
namespace {

int open() { return start_if_admitted() ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE; }

// The UCX components never drop their reference to the memory framework. Left open, it would not
// open vgsafe again for a later MPI session.
int close() {
  if (selected() == nullptr) return OPAL_SUCCESS;
  opal_memory_base_framework.framework_refcnt = 1;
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
