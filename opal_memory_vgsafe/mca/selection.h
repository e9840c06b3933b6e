#pragma once

#include "mca/entry_points.h"

#include <string_view>

extern "C" {
#include "opal/mca/base/mca_base_var.h"
#include "opal/mca/memory/base/base.h"
}

namespace vgsafe::mca {

// Whether the `memory` parameter names vgsafe. It is a list, and a leading ^ negates it.
inline bool names_vgsafe(const char* selection) noexcept {
  if (selection == nullptr || *selection == '^') return false;
  for (const char* name = selection;; ++name) {
    const std::size_t length = std::strcspn(name, ",");
    if (std::string_view{name, length} == kName) return true;
    name += length;
    if (*name == '\0') return false;
  }
}

// Reads that parameter without registering the framework, which would load every memory plugin.
inline bool requested() noexcept {
  if (opal_memory_base_framework.framework_refcnt > 0) {
    return names_vgsafe(opal_memory_base_framework.framework_selection);
  }
  static char* selection = nullptr;
  const int index = mca_base_var_register(
      "opal", "memory", nullptr, nullptr, "Which memory components to use",
      MCA_BASE_VAR_TYPE_STRING, nullptr, 0, MCA_BASE_VAR_FLAG_SETTABLE, OPAL_INFO_LVL_2,
      MCA_BASE_VAR_SCOPE_ALL_EQ, static_cast<void*>(&selection));
  const bool named = names_vgsafe(selection);
  mca_base_var_deregister(index);
  return named;
}

}  // namespace vgsafe::mca
