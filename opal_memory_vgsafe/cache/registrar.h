#pragma once

#include <cstdint>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe {

// Rights, as bits that only the registrar interprets. A registration serves every use that asks
// for some of its bits.
using Access = std::uint32_t;

// What pins memory for a cache. Its calls come from any thread, vgsafe's own included, with no
// lock of vgsafe held: they may allocate, free and use a cache.
class VGSAFE_EXPORT Registrar {
 public:
  // The cache keeps its own account of a registration in this many bytes before the record. So a
  // structure whose start goes unused can lie across both.
  static constexpr std::size_t kHeaderSize = 48;

  // The bytes that the cache sets aside for each registration, aligned to 16.
  virtual std::size_t record_size() const noexcept = 0;
  // Returns 0, or ENOMEM at a limit that unpinning other memory may lift, or any other code,
  // which the cache passes on.
  [[nodiscard]] virtual int pin(Range pages, Access access, void* record) noexcept = 0;
  virtual void unpin(Range pages, void* record) noexcept = 0;

 protected:
  ~Registrar() = default;
};

}  // namespace vgsafe
