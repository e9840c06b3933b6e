#pragma once

#include <dlfcn.h>

namespace vgsafe::transports {

// A reference to a shared library that something else has loaded, such as an Open MPI plugin.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(const char* soname) noexcept
      : handle_{dlopen(soname, RTLD_LAZY | RTLD_NOLOAD)} {}
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;
  ~LoadedLibrary() {
    if (handle_ != nullptr) dlclose(handle_);
  }

  // Null if it is missing. A library that is linked statically is found in the global scope.
  template <typename T>
  T* find(const char* symbol) const noexcept {
    return reinterpret_cast<T*>(dlsym(handle_ != nullptr ? handle_ : RTLD_DEFAULT, symbol));
  }

 private:
  void* handle_;
};

}  // namespace vgsafe::transports
