#include "mca/alignment_hint.h"

#include "mca/compat.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "ompi/info/info.h"

namespace vgsafe::mca {

// Open MPI 4.1 shows an mpool nothing of the caller's info object. It is one of those that exist,
// though, and more alignment than was asked for is always right.
std::size_t unpassed_alignment_hint() noexcept {
  std::size_t strictest = 0;
#if OPAL_MAJOR_VERSION < 5
  constexpr int kPredefinedInfos = 2;
  opal_pointer_array_t& infos = ompi_info_f_to_c_table;
  if (infos.size - infos.number_free <= kPredefinedInfos) return 0;

  OPAL_THREAD_LOCK(&infos.lock);
  for (int index = kPredefinedInfos, left = infos.size - infos.number_free - index; left > 0;
       ++index) {
    auto* info = static_cast<ompi_info_t*>(infos.addr[index]);
    if (info == nullptr) continue;
    --left;
    std::array<char, 32> text{};
    int found = 0;
    opal_info_get(&info->super, "mpi_minimum_memory_alignment", text.size() - 1, text.data(),
                  &found);
    const std::size_t alignment = std::strtoul(text.data(), nullptr, 10);
    if (std::has_single_bit(alignment)) strictest = std::max(strictest, alignment);
  }
  OPAL_THREAD_UNLOCK(&infos.lock);
#endif
  return strictest;
}

}  // namespace vgsafe::mca
