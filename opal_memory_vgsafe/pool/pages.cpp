#include "pool/pages.h"

#include <sys/mman.h>

#include <array>
#include <cstring>

#include "os/owned_space.h"
#include "os/saved_errno.h"

namespace vgsafe::pool {
namespace {

constexpr std::size_t kWorthASystemCall = std::size_t{1} << 20;

bool is_zero(Address page) noexcept {
  const auto* bytes = reinterpret_cast<const char*>(page);
  return bytes[0] == 0 && std::memcmp(bytes, bytes + 1, page_size() - 1) == 0;
}

// A page that was never written is the kernel's shared zero page, which a write would copy.
template <typename Visit>
void for_each_written_run(Range pages, Visit visit) noexcept {
  for (Address at = pages.begin; at < pages.end; at += page_size()) {
    const Address begin = at;
    while (at != pages.end && !is_zero(at)) at += page_size();
    if (at != begin) visit(Range{begin, at});
  }
}

}  // namespace

Residency residency(Range pages) noexcept {
  const SavedErrno saved;
  std::array<unsigned char, 1024> resident{};
  Residency found{pages.begin, 0};
  for (Address at = pages.begin; at != pages.end;) {
    const std::size_t count = std::min(resident.size(), (pages.end - at) / page_size());
    if (mincore(reinterpret_cast<void*>(at), count * page_size(), resident.data()) != 0) break;
    for (std::size_t page = 0; page < count; ++page, at += page_size()) {
      if ((resident[page] & 1) == 0) continue;
      found.bytes += page_size();
      if (found.end_of_first_run == at) found.end_of_first_run += page_size();
    }
  }
  return found;
}

// Locked pages cannot be discarded, but can be replaced.
bool empty_pages(Range pages, bool afresh) noexcept {
  const SavedErrno saved;
  return (!afresh && owned_space::discard(pages)) || owned_space::map_afresh(pages);
}

void zero_pages(Range pages) noexcept {
  const auto zero = [](Range run) { std::memset(run.data(), 0, run.size()); };
  if (pages.size() < kWorthASystemCall) return zero(pages);
  const Range absent{residency(pages).end_of_first_run, pages.end};
  if (absent.size() > page_size() && empty_pages(absent, false)) pages.end = absent.begin;
  for_each_written_run(pages, zero);
}

void copy_pages(Range pages, void* target, bool target_is_zeroed) noexcept {
  const auto copy = [&](Range run) {
    std::memcpy(static_cast<char*>(target) + (run.begin - pages.begin), run.data(), run.size());
  };
  target_is_zeroed ? for_each_written_run(pages, copy) : copy(pages);
}

}  // namespace vgsafe::pool
