#pragma once

#include <cstddef>
#include <new>

namespace vgsafe {

// The process's one T: made at first use without malloc, and never destroyed, because memory is
// still released after destructors have run.
template <typename T>
T& immortal() noexcept {
  alignas(T) static std::byte storage[sizeof(T)];
  static T* const object = new (storage) T;
  return *object;
}

}  // namespace vgsafe
