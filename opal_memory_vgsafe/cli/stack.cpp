#include "cli/stack.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/text.h"

namespace vgsafe::cli {
namespace {

bool is_library_object(std::string_view path) {
  if (starts_with_any(path, {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/"})) return true;
  std::string_view name = base_name(path);
  if (!name.starts_with("lib")) return starts_with_any(name, {"vgpreload_", "mca_", "ld-linux"});
  name.remove_prefix(3);
  return starts_with_any(
      name, {"mpi.so",    "mpi_mpifh", "mpi_usempi", "mpi_cxx",   "open-pal",  "open-rte", "mca_",
             "ompitrace", "pmix.",     "hwloc.",     "event_",    "event-",    "ucp.",     "uct.",
             "uct_",      "ucs.",      "ucm.",       "fabric.",   "ibverbs.",  "vgsafe",   "c.so",
             "m.so",      "stdc++.",   "c++.",       "gfortran.", "pthread.",  "gcc_s.",   "gomp.",
             "omp.",      "iomp5.",    "jemalloc.",  "psm2.",     "quadmath.", "ifcore"});
}

bool is_system_header(std::string_view path) {
  return starts_with_any(path, {"/usr/include", "/usr/lib/gcc/"}) ||
         contains(path, "/include/c++/");
}

// Massif names no object for a frame that has a source line, which leaves only the names.
bool has_library_names(std::string_view function, std::string_view file) {
  if (function.starts_with('_') && !contains(function, "_MOD_")) return true;
  if (starts_with_any(function, {"std::", "vgsafe::", "PMPI_", "ompi_", "opal_", "pmix_"})) {
    return true;
  }
  if (file.starts_with('/')) return false;
  const std::string_view name = base_name(file);
  return contains(file, "/./") || contains(file, "/../") || name.ends_with(".tcc") ||
         starts_with_any(name, {"stl_", "dl-", "rtld-", "shared_ptr", "hashtable_policy."}) ||
         is_any(name, {"new_allocator.h", "alloc_traits.h", "allocator.h", "unique_ptr.h",
                       "basic_string.h", "strdup.c", "strndup.c", "allocatestack.c", "vasprintf.c",
                       "asprintf.c", "pthread_create.c", "iogetdelim.c", "iofopen.c"});
}

bool is_valgrinds(const Frame& frame) { return base_name(frame.object).starts_with("vgpreload_"); }

std::string describe_with(const Frame& frame, std::string_view path, std::string_view object) {
  const std::string& name = frame.function.empty() ? frame.address : frame.function;
  if (!path.empty()) return fmt::format("{} ({}:{})", name, path, frame.line);
  return object.empty() ? name : fmt::format("{} ({})", name, object);
}

}  // namespace

void FrameView::classify() {
  const bool in_library = object.empty() ? file.empty() || has_library_names(function, file)
                                         : is_library_object(object);
  users = !in_library && !is_system_header(folder) && !is_system_header(file) &&
          !is_any(function, {"(below main)", "_start"});
}

Frame::Frame(const FrameView& view)
    : address{printable(view.address)},
      object{printable(view.object)},
      function{printable(view.function)},
      path{printable(view.file)},
      line{to_number<unsigned>(view.line).value_or(0)},
      users{view.users} {
  if (!path.empty() && !view.folder.empty() && !path.starts_with('/')) {
    path = printable(view.folder) + "/" + path;
  }
}

std::string Frame::describe() const {
  return describe_with(*this, base_name(path), base_name(object));
}

std::string Frame::describe_in_full() const { return describe_with(*this, path, object); }

const Frame* leading_frame(const Stack& stack) {
  auto found = std::find_if(stack.begin(), stack.end(), [](const Frame& f) { return f.users; });
  if (found == stack.end()) found = std::find_if_not(stack.begin(), stack.end(), is_valgrinds);
  if (found == stack.end()) found = stack.begin();
  return found == stack.end() ? nullptr : &*found;
}

std::string library_call(const Stack& stack) {
  const Frame* leading = leading_frame(stack);
  if (leading == nullptr || leading == stack.data()) return {};
  std::string_view name = (leading - 1)->function;
  if (name.starts_with("PMPI_")) name.remove_prefix(1);
  return std::string{name.substr(0, name.find('@'))};
}

std::string describe_place(const Stack& stack) {
  const Frame* leading = leading_frame(stack);
  if (leading == nullptr) return {};
  const std::string call = library_call(stack);
  return leading->describe() + (call.empty() ? "" : ", in " + call);
}

std::vector<std::string> brief_stack(const Stack& stack) {
  const Frame* leading = leading_frame(stack);
  if (leading == nullptr) return {};
  std::vector<std::string> lines{describe_place(stack)};
  for (const Frame* frame = leading + 1; frame != stack.data() + stack.size(); ++frame) {
    if (frame->users || !leading->users) lines.push_back(frame->describe());
  }
  return lines;
}

bool is_launcher(std::string_view program) {
  return is_any(base_name(program),
                {"env",     "sh",     "bash",  "dash",    "zsh",     "ksh",       "csh",
                 "tcsh",    "time",   "nice",  "timeout", "numactl", "taskset",   "stdbuf",
                 "setarch", "ionice", "nohup", "chrt",    "prlimit", "hwloc-bind"});
}

bool is_script_tool(std::string_view path) {
  if (!starts_with_any(path, {"/usr/bin/", "/bin/"})) return false;
  return is_launcher(path) ||
         is_any(base_name(path),
                {"awk",  "basename", "cat",  "cp",       "cut",      "date", "dirname", "expr",
                 "find", "gawk",     "grep", "head",     "hostname", "id",   "ln",      "ls",
                 "mawk", "mkdir",    "mv",   "readlink", "realpath", "rm",   "sed",     "seq",
                 "sort", "tail",     "tee",  "mktemp",   "touch",    "tr",   "uname",   "wc"});
}

}  // namespace vgsafe::cli
