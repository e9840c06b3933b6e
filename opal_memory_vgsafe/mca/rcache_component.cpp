// Opened after the stock caches are loaded, and before any transport asks for one.
#include "mca/entry_points.h"

#include "opal/mca/rcache/rcache.h"

#include "mca/admission.h"

namespace vgsafe::mca {
namespace {

int open() {
  if (!admitted()) return OPAL_ERR_NOT_AVAILABLE;
  selected()->rcache_opened();
  return OPAL_SUCCESS;
}

}  // namespace
}  // namespace vgsafe::mca

extern "C" {
VGSAFE_EXPORT constinit mca_rcache_base_component_t mca_rcache_vgsafe_component{
    .rcache_version =
        vgsafe::mca::component({MCA_RCACHE_BASE_VERSION_3_0_0}, vgsafe::mca::open, nullptr),
};
}
