// Replaces two operators, which the standard says that the other forms call.
#include <cstdio>
#include <cstdlib>
#include <new>

namespace {
constexpr std::size_t kHeader = 32;
int made = 0;
int freed = 0;
}  // namespace

void* operator new(std::size_t size) {
  ++made;
  auto* header = static_cast<char*>(std::malloc(kHeader + size));
  return header + kHeader;
}

void operator delete(void* block) noexcept {
  ++freed;
  std::free(static_cast<char*>(block) - kHeader);
}

int main() {
  made = freed = 0;
  operator delete[](operator new[](10));
  operator delete[](operator new[](10, std::nothrow), std::nothrow);
  delete new int;
  std::printf("%d made, %d freed\n", made, freed);
}
