// A program whose arguments name the cases to run. It has no test framework, which would allocate.
#pragma once

#include <unistd.h>
#include <vgsafe/vgsafe.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>

#define CHECK(condition)                                                    \
  do {                                                                      \
    if (!(condition)) {                                                     \
      std::fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition); \
      _exit(1);                                                             \
    }                                                                       \
  } while (false)

inline constexpr std::size_t kMiB = 1 << 20;

inline bool owned(const void* block) { return vgsafe_owns(block) != 0; }

inline bool filled_with(const void* block, std::size_t size, char value) {
  const auto* bytes = static_cast<const char*>(block);
  return size == 0 || (bytes[0] == value && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}

inline int run_cases(int argc, char** argv, const std::map<std::string_view, void (*)()>& cases) {
  for (int index = 1; index < argc; ++index) {
    CHECK(cases.count(argv[index]) == 1);
    cases.find(argv[index])->second();
  }
  return 0;
}
