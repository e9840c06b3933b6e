#include "os/message.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "os/saved_errno.h"

namespace vgsafe {

void say(const char* format, ...) noexcept {
  const SavedErrno saved;
  utsname system{};
  uname(&system);
  std::array<char, 2048> line{};
  const auto prefix = static_cast<std::size_t>(
      std::snprintf(line.data(), line.size(), "vgsafe[%s:%d]: ", system.nodename, getpid()));
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line.data() + prefix, line.size() - prefix, format, arguments);
  va_end(arguments);
  const std::size_t length = std::strlen(line.data());
  line[length] = '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), length + 1);
}

bool speaks_for_node() noexcept {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}) {
    if (const char* rank = std::getenv(name)) return std::strcmp(rank, "0") == 0;
  }
  return true;
}

}  // namespace vgsafe
