// A rule names the library that did the deed, right below the frames of libc. A wildcard in that
// place would also match a user's callback. No rule matches an invalid read, write or free.
#include "valgrind/suppressions.h"

#include <sys/mman.h>
#include <unistd.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "valgrind/libraries.h"
#include "valgrind/tool.h"

namespace vgsafe::valgrind {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kPreload = "obj:*/vgpreload_*\n";
constexpr const char* kLibc = "obj:*/libc.so*\n";
constexpr const char* kLoader = "obj:*/ld*.so.?\n";
// Inlined frames count, where libc's debug information is installed.
constexpr int kMostLibcFrames = 7;

std::string frame_in(const char* pattern) { return std::string{"obj:*/"} + pattern + "\n"; }

template <typename Choose>
Lines frames_in_libraries(Choose choose) {
  Lines frames;
  for (const Library& library : known_libraries()) {
    if (choose(library)) frames.push_back(frame_in(library.pattern));
  }
  return frames;
}

Lines frames_of(Owner owner) {
  return frames_in_libraries([owner](const Library& library) { return library.owner == owner; });
}

Lines libc_frames(int most) {
  Lines choices;
  std::string frames;
  for (int count = 0; count <= most; ++count, frames += kLibc) {
    choices.push_back(frames);
  }
  return choices;
}

// No code or data of the user's is met below these.
Lines start_up_frames() {
  return {"fun:ompi_mpi_init\n",
          "fun:ompi_mpi_instance_init\n",
          "fun:mca_base_framework_open\n",
          "fun:mca_btl_base_select\n",
          "fun:PMIx_Init\n",
          "fun:opal_hwloc_base_get_topology\n"};
}

Lines operator+(Lines some, const Lines& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

class Rules {
 public:
  // One rule for each way to take one choice from every part.
  void add(std::string_view name, std::initializer_list<Lines> parts) {
    std::string rule = "{\nvgsafe-" + std::string{name} + "\n";
    extend(rule, parts.begin(), parts.end());
  }
  const std::string& text() const { return text_; }

 private:
  void extend(std::string& rule, const Lines* part, const Lines* end) {
    if (part == end) {
      text_.append(rule).append("}\n");
      return;
    }
    const std::size_t stem = rule.size();
    for (const std::string& choice : *part) {
      extend(rule.append(choice), part + 1, end);
      rule.resize(stem);
    }
  }

  std::string text_;
};

void add_leak_rules(Rules& rules) {
  const Lines leak{"Memcheck:Leak\n"};
  const Lines allocator{kPreload};
  const Lines checker{frame_in("libvgsafe-mpi*.so")};
  const Lines open_mpi = frames_in_libraries([&](const Library& library) {
    return library.owner == Owner::mpi && frame_in(library.pattern) != checker[0];
  });
  rules.add("library-leak",
            {leak, allocator, libc_frames(kMostLibcFrames), open_mpi + frames_of(Owner::binding)});
  // The program's own use of hwloc, libevent or verbs stays visible.
  rules.add("dependency-leak", {leak,
                                allocator,
                                libc_frames(3),
                                frames_of(Owner::dependency),
                                {"...\n"},
                                {frame_in("libopen-pal.so*"), frame_in("libpmix.so*"),
                                 frame_in("mca_*_*.so"), kLoader}});
  // A transport's devices stay open for good, and a stack of 12 frames ends before Open MPI's.
  rules.add("device", {leak,
                       {"match-leak-kinds: reachable,possible\n...\n"},
                       {"fun:ibv_get_device_list*\n...\n", "fun:verbs_open_device*\n...\n"},
                       {frame_in("libuct_*.so*"), frame_in("libfabric.so*")}});
  rules.add("start-up-leak", {leak, {"...\n"}, start_up_frames()});
  // Plugins stay open, for their symbols. The loader's stacks are too deep to show who asked.
  rules.add("loader-record",
            {leak, {"match-leak-kinds: reachable,definite,indirect\n"}, allocator, {kLoader}});
  // Non-blocking file calls use libc's helper thread, which lingers for a second.
  rules.add("file-thread", {leak,
                            allocator,
                            {kLoader},
                            {"...\nfun:aio_*\n...\n"},
                            {"fun:mca_fbtl_*\n", frame_in("mca_*_*.so")}});
  // Valgrind frees this reserve only in a program that is linked with libstdc++.
  rules.add(
      "exception-reserve",
      {leak, {"match-leak-kinds: reachable\n"}, allocator, {frame_in("libstdc++.so*") + kLoader}});
  // Not the forms of `new` that serve MPI_Alloc_mem.
  rules.add("own-record", {leak, {"fun:_Znw?\n", "fun:_Zna?*\n"}, checker});
}

// Libraries send padding and branch on what a network card wrote. The user's buffers are checked
// where they enter the library.
void add_definedness_rules(Rules& rules) {
  // The parameter, then libc's function, above which its versions have different frames.
  Lines outputs{"write(buf)\n...\nfun:write\n", "pwrite64(buf)\n...\nfun:pwrite*\n",
                "socketcall.sendto(msg)\n...\nfun:send*\n", "sendto(msg)\n...\nfun:send*\n"};
  // Valgrind's versions name the pieces of a vector in different ways.
  for (const std::string piece : {"...", "0", "1", "2", "3"}) {
    outputs.push_back("writev(vector[" + piece + "])\n...\nfun:writev*\n");
    outputs.push_back("process_vm_writev(lvec[" + piece + "])\n...\nfun:process_vm_writev*\n");
    if (piece == "...") continue;  // Valgrind warns of that form for pwritev.
    outputs.push_back("pwritev(vector[" + piece + "])\n...\nfun:pwritev*\n");
    outputs.push_back("sendmsg(msg.msg_iov[" + piece + "])\n...\nfun:sendmsg*\n");
  }
  const Lines writers{frame_in("libpmix.so*"),  frame_in("mca_*_*.so"),    frame_in("libuc?.so*"),
                      frame_in("libuct_*.so*"), frame_in("libfabric.so*"), "fun:mca_*\n",
                      "fun:ADIOI_*\n"};
  rules.add("padding", {{"Memcheck:Param\n"}, outputs, writers});
  rules.add("reduction",
            {{"Memcheck:Cond\n"},
             {frame_in("libmpi.so*"), frame_in("mca_op_*.so")},
             {"...\n"},
             {"fun:ompi_coll_base_*\n", "fun:NBC_Progress\n", frame_in("mca_coll_*.so")}});
  // Such as on a device's attributes, which the kernel wrote.
  rules.add("start-up-branch", {{"Memcheck:Cond\n"}, {"...\n"}, start_up_frames()});
  // PMIx reads a field of its own that it has left unset.
  rules.add("connection-branch", {{"Memcheck:Cond\nfun:pmix_bfrops_base_value_unload\n...\n"},
                                  {"fun:ompi_dpm_connect_accept\n"}});
  // btl uct never sets the status that it hands to a transfer's callback. 5.0 links both in.
  rules.add("uct-status", {{"Memcheck:Cond\n"},
                           {frame_in("libmpi.so*"), frame_in("mca_pml_ob1.so")},
                           {frame_in("libopen-pal.so*"), frame_in("mca_btl_uct.so")},
                           {"...\nfun:opal_progress\n"}});
  // The kernel answers verbs calls, and a card fills completions, where Memcheck does not see it.
  const Lines verbs{frame_in("libibverbs.so*"), frame_in("librdmacm.so*"),
                    frame_in("lib*-rdmav*.so"), frame_in("libmlx?.so*")};
  const Lines uses{"Memcheck:Cond\n", "Memcheck:Value8\n"};
  const Lines for_a_transport{"...\n" + frame_in("mca_*_*.so"), "...\n" + frame_in("libuct_*.so*"),
                              "...\n" + frame_in("libfabric.so*")};
  rules.add("openib-branch", {uses, {frame_in("mca_btl_openib.so")}});
  rules.add("verbs-branch", {uses, verbs, for_a_transport});
  rules.add("verbs-command",
            {{"Memcheck:Param\nwrite(buf)\n...\nfun:write\n"}, verbs, for_a_transport});
  rules.add("probe", {{"Memcheck:User\n"}, {"fun:vgsafe_probe\n"}});
}

void add_race_rules(Rules& rules, const Lines& races, const Lines& misuses) {
  const Lines libraries = frames_of(Owner::mpi) + frames_of(Owner::dependency);
  const std::string preload = kPreload;
  const Lines wrappers{preload, preload + preload, preload + preload + preload};
  rules.add("library-race", {races, libc_frames(4) + wrappers, libraries});
  rules.add("library-locking", {misuses, wrappers, libraries});
}

std::string rules_for(Tool running) {
  Rules rules;
  if (running == Tool::memcheck) {
    add_leak_rules(rules);
    add_definedness_rules(rules);
  } else if (running == Tool::helgrind) {
    add_race_rules(rules, {"Helgrind:Race\n"}, {"Helgrind:Misc\n", "Helgrind:LockOrder\n"});
  } else if (running == Tool::drd) {
    add_race_rules(rules, {"drd:ConflictingAccess\n"},
                   {"drd:CondErr\n", "drd:CondRaceErr\n", "drd:MutexErr\n", "drd:GenericErr\n"});
  }
  return rules.text();
}

}  // namespace

bool suppress_library_noise() noexcept {
  const std::string rules = rules_for(tool());
  if (rules.empty()) return true;
  const int file = memfd_create("vgsafe.supp", MFD_CLOEXEC);
  if (file < 0) return false;
  const bool written = write(file, rules.data(), rules.size()) == std::ssize(rules);
  const std::string option = "--suppressions=/proc/self/fd/" + std::to_string(file);
  if (written) VALGRIND_CLO_CHANGE(option.c_str());
  close(file);
  return written;
}

}  // namespace vgsafe::valgrind
