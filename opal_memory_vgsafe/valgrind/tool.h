// Which Valgrind tool runs this process. Allocates nothing, so malloc itself may ask.
#pragma once

#include <link.h>

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "os/under_valgrind.h"

namespace vgsafe::valgrind {

// `other` is a tool that preloads no library of its own: Callgrind, Cachegrind, Nulgrind.
enum class Tool : char { native = 1, memcheck, massif, helgrind, drd, dhat, other };

// No client request names the tool, and DHAT warns of each one that it does not know. So look at
// what the tool preloaded.
inline Tool find_tool() noexcept {
  if (!under_valgrind()) return Tool::native;
  Tool found = Tool::other;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        static constexpr std::array preloads{std::pair{"/vgpreload_memcheck-", Tool::memcheck},
                                             std::pair{"/vgpreload_massif-", Tool::massif},
                                             std::pair{"/vgpreload_helgrind-", Tool::helgrind},
                                             std::pair{"/vgpreload_drd-", Tool::drd},
                                             std::pair{"/vgpreload_dhat-", Tool::dhat}};
        for (const auto& [name, which] : preloads) {
          if (std::strstr(object->dlpi_name, name) == nullptr) continue;
          *static_cast<Tool*>(result) = which;
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

inline Tool tool() noexcept {
  static constinit std::atomic<Tool> known{};
  Tool which = known.load(std::memory_order_relaxed);
  if (which == Tool{}) known.store(which = find_tool(), std::memory_order_relaxed);
  return which;
}

}  // namespace vgsafe::valgrind
