#include "mca/entry_points.h"

#include "mca/admission.h"

namespace vgsafe::mca {
namespace {

constinit const EntryPoints* memory = nullptr;

int open() {
  memory = admitted() ? selected() : nullptr;
  return memory != nullptr ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE;
}

int close() {
  if (memory != nullptr) memory->mpool_closing();
  return OPAL_SUCCESS;
}

int query(const char* hints, int* priority, mca_mpool_base_module_t** module) {
  return memory->mpool_query(hints, priority, module);
}

}  // namespace
}  // namespace vgsafe::mca

extern "C" {
VGSAFE_EXPORT constinit mca_mpool_base_component_t mca_mpool_vgsafe_component{
    .mpool_version = vgsafe::mca::component(vgsafe::mca::compat::kMpoolVersion, vgsafe::mca::open,
                                            vgsafe::mca::close),
    .mpool_query = vgsafe::mca::query,
};
}
