// Open MPI 5.0 starts PMIx before it opens the hook plugin, and Valgrind and the sanitizers would
// report what PMIx does there. It opens this one earlier. It is never the memchecker in use.
#include "mca/entry_points.h"

extern "C" {
#include "opal/mca/memchecker/memchecker.h"
}

#include "mca/admission.h"

namespace vgsafe::mca {
namespace {

int open() {
  start_if_admitted();
  return OPAL_ERR_NOT_AVAILABLE;
}

}  // namespace
}  // namespace vgsafe::mca

extern "C" {
VGSAFE_EXPORT constinit opal_memchecker_base_component_2_0_0_t mca_memchecker_vgsafe_component{
    .base_version =
        vgsafe::mca::component({OPAL_MEMCHECKER_BASE_VERSION_2_0_0}, vgsafe::mca::open, nullptr),
};
}
