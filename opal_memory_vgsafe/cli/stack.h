// Call stacks, and which of their frames are the user's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vgsafe::cli {

// A frame inside a reader's buffer. Any part may be empty.
struct FrameView {
  std::string_view address;
  std::string_view object;
  std::string_view function;
  std::string_view folder;
  std::string_view file;
  std::string_view line;
  // False for the system, the MPI stack, Valgrind, vgsafe and inlined standard headers.
  bool users = false;

  // Sets `users` from the other parts.
  void classify();
};

struct Frame {
  explicit Frame(const FrameView& view);

  // "fill (solver.c:12)" or "fill (libsolver.so)"
  [[nodiscard]] std::string describe() const;
  // "fill (/home/me/solver.c:12)"
  [[nodiscard]] std::string describe_in_full() const;

  std::string address;
  std::string object;
  std::string function;
  std::string path;
  unsigned line;
  bool users;
};

// Innermost frame first.
using Stack = std::vector<Frame>;

// The innermost frame of the user's, else the innermost that is not Valgrind's. Null if none.
const Frame* leading_frame(const Stack& stack);

// The library function that the leading frame called, such as "MPI_Send". Empty if none.
std::string library_call(const Stack& stack);

// "fill (solver.c:12), in MPI_Send"
std::string describe_place(const Stack& stack);

// The user's frames, the first with its library call; all frames if none is the user's.
std::vector<std::string> brief_stack(const Stack& stack);

// Programs that only start another, such as env, numactl and the shells.
bool is_launcher(std::string_view program);
// Launchers, and the system's small tools that job scripts call.
bool is_script_tool(std::string_view path);

}  // namespace vgsafe::cli
