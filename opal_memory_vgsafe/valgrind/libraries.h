// Tells the libraries of an MPI installation from the user's code, by file name.
#pragma once

#include <span>

#include "os/export.h"

namespace vgsafe::valgrind {

enum class Owner : char {
  user,
  runtime,     // libc, the loader and the like: they work for their caller
  dependency,  // Open MPI uses it, and a program may too
  mpi,
  binding,  // turns a Fortran call into a C call
};

struct Library {
  const char* pattern;
  Owner owner;
};

VGSAFE_EXPORT std::span<const Library> known_libraries() noexcept;
VGSAFE_EXPORT Owner owner_of_file(const char* path) noexcept;
VGSAFE_EXPORT Owner owner_of_code(const void* address) noexcept;

}  // namespace vgsafe::valgrind
