// The life of a call's buffers, from its start to its completion.
#pragma once

#include <boost/intrusive/list.hpp>
#include <memory>

#include "mpicheck/buffers.h"
#include "mpicheck/reports.h"

namespace vgsafe::mpicheck {

using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

// Where the library receives, while the user's buffer is forbidden to all. Under Helgrind it is
// what the library sends instead. Helgrind forgets what other threads read of a buffer only by
// taking it for written, which would make a race of two threads that send the same data.
struct Shadow {
  std::unique_ptr<std::byte[]> storage;
  std::size_t capacity = 0;
  // Of the first byte of the buffer, or of its hull if not packed; 0 if there is no shadow.
  Address start = 0;
  bool packed = false;
};

// What shows that a forbidden buffer has not been freed, which forbids it too.
enum class Anchor : std::uint8_t { none, heap_block, byte_before };

enum class Target : std::uint8_t { unchecked, sound, overlapping };

struct Operation {
  const Transfer* transfer = nullptr;
  Footprint footprint;
  Shadow shadow;
  Target target = Target::unchecked;
  Anchor anchor = Anchor::none;
  bool active = false;
  bool cancel_asked = false;
  bool target_forbidden = false;
  bool watches_sent = false;
  // A pending receive buffer that it sends.
  Range excused;
  std::uint64_t checksum = 0;
  std::size_t partition_size = 0;
  Note* started = nullptr;

  // The handle that the user holds, and the library's, which may differ.
  MPI_Request handle = nullptr;
  MPI_Request request = nullptr;
  // Of a persistent request.
  Note* made = nullptr;

  ListHook in_receives;
  ListHook in_epoch;
};

template <ListHook Operation::*hook>
using OperationList =
    boost::intrusive::list<Operation, boost::intrusive::member_hook<Operation, ListHook, hook>,
                           boost::intrusive::constant_time_size<false>>;

class Operations {
 public:
  static constexpr std::size_t kEverything = SIZE_MAX;

  Operations(const Host& host, Reports& reports);

  Operation& take(const Transfer& transfer);
  void give_back(Operation& operation);

  // Before the library sees the buffers. `check` comes before `redirect`, unless persistent.
  void check(Call& call, Operation& operation, bool may_be_refused);
  void check_sent(Call& call, Operation& operation, std::size_t from, std::size_t to);
  void redirect(Call& call, Operation& operation);
  void fill_shadow(Operation& operation);
  bool shadows_source(const Operation& operation) const;

  // Once the library has taken an operation that outlives the call.
  void begin(Call& call, Operation& operation);
  // `received` bytes arrived. With no `call`, nothing is reported.
  void finish(Call* call, Operation& operation, std::size_t received);
  void accept(Operation& operation, std::size_t from, std::size_t to) const;

 private:
  Address first_undefined(const Footprint& footprint, Range range) const;
  void check_target(Call& call, Operation& operation);
  Operation* pending_receive_at(Address byte);
  Operation* unforbidden_receive_within(const Bytes& bytes, Address& shared);
  void choose_anchor(Operation& operation);
  bool target_exists(const Operation& operation);
  void verify_sent(Call& call, Operation& operation);
  void deliver(Operation& operation, std::size_t received);

  const Host& host_;
  Reports& reports_;
  const bool memcheck_;
  Recycler<Operation> operations_;
  OperationList<&Operation::in_receives> receives_;
  Table<Operation> receive_ending_at_;
  std::size_t shadow_bytes_ = 0;
};

// How many bytes a completed operation received.
std::size_t received_size(const Operation& operation, const MPI_Status& status, int error);

}  // namespace vgsafe::mpicheck
