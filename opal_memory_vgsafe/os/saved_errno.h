#pragma once

#include <cerrno>

namespace vgsafe {

// Programs read errno after a free, or after a malloc that succeeded.
class SavedErrno {
 public:
  SavedErrno() noexcept = default;
  SavedErrno(const SavedErrno&) = delete;
  SavedErrno& operator=(const SavedErrno&) = delete;
  ~SavedErrno() { errno = value_; }

 private:
  int value_ = errno;
};

}  // namespace vgsafe
