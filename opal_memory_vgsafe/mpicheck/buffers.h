// The words in which the table describes a call's buffers, and the bytes that they stand for.
#pragma once

#include <memory>
#include <vector>

#include "mpicheck/call.h"
#include "mpicheck/containers.h"
#include "mpicheck/host.h"

namespace vgsafe::mpicheck {

// How many elements a buffer holds, and where.
enum class Blocks : std::uint8_t {
  one,         // count
  single,      // one element
  per_peer,    // count for each peer
  per_member,  // count for each member of the local group
  listed,      // counts[], then displacements[] in elements
  typed,       // counts[], then displacements[] in bytes, and types[]
  summed,      // the sum of counts[] over the local group
  own,         // counts[rank]
  partitions,  // a number of partitions, then an MPI_Count for each
};

// Who has the buffer. For all others its arguments mean nothing.
enum class Party : std::uint8_t { all, root, members, not_root, not_first };

struct Buffer {
  Index address = kAbsent, count = kAbsent, type = kAbsent;
  Blocks blocks = Blocks::one;
  Party party = Party::all;
  // A rank that may be MPI_PROC_NULL.
  Index peer = kAbsent;

  constexpr Buffer at(Party who) const { return {address, count, type, blocks, who, peer}; }
  constexpr Buffer with_peer(Index rank) const {
    return {address, count, type, blocks, party, rank};
  }
};

// What MPI_IN_PLACE, as the source, makes the call read.
enum class InPlace : std::uint8_t {
  never,
  nothing,    // and the target's own block is left alone
  own_block,  // of the target
  target,
  source,  // laid out as the source would be, at the target's address
};

enum class Timing : std::uint8_t {
  blocking,
  request,
  persistent,
  epoch,  // until the window is synchronised, or the request, if there is one, completes
  split,  // until the matching MPI_File_..._end
};

struct Transfer {
  Buffer source{};
  Buffer target{};
  Index root = kAbsent;
  InPlace in_place = InPlace::never;
  // The peers are those of the communicator's topology.
  bool neighbors = false;
  // The status tells how much of the target was filled.
  bool counted = false;
  // The target may be replaced by plain bytes.
  bool packable = false;
  // A second source, laid out as the first.
  Index compare = kAbsent;
  Timing timing = Timing::blocking;

  constexpr Transfer when(Timing new_timing) const {
    Transfer copy = *this;
    copy.timing = new_timing;
    return copy;
  }
};

// Bytes in the order in which they travel.
struct Bytes {
  std::vector<Range> ranges;
  std::size_t size = 0;
  Range hull;

  void clear() {
    ranges.clear();
    size = 0;
    hull = {};
  }
  void add(Range range);

  // Calls `visit(range, position)` for the parts from position `from` up to `to`.
  template <typename Visit>
  void visit(std::size_t from, std::size_t to, Visit visit) const {
    std::size_t position = 0;
    for (auto range = ranges.begin(); range != ranges.end() && position < to; ++range) {
      const Range part = Range{position, position + range->size()}.intersect({from, to});
      const Address begin = range->begin + (part.begin - position);
      if (!part.empty()) visit(Range{begin, begin + part.size()}, part.begin);
      position += range->size();
    }
  }
};

// The memory that one call reads and writes.
struct Footprint {
  Bytes sent;
  Bytes target;
  // The most that the call fills of `target`.
  std::size_t filled = 0;
  bool sent_from_target = false;
  bool may_hold_long_double = false;
};

class Layouts {
 public:
  explicit Layouts(const Host& host) : host_{host} {}

  // Null for a datatype that the library will refuse.
  const Layout* find(MPI_Datatype type) {
    const Layout* known = table_.find(key_of(type));
    return known != nullptr ? known : add(type);
  }
  void forget(Address type);

  // Leaves out a buffer whose arguments the library will refuse.
  void measure(const Call& call, const Transfer& transfer, Footprint& footprint);

 private:
  const Layout* add(MPI_Datatype type);

  const Host& host_;
  Recycler<Layout> layouts_;
  Table<Layout> table_;
};

// Whether a receive that ended so has written the bytes that its status counts.
inline bool has_delivered(int error) { return error == MPI_SUCCESS || error == MPI_ERR_TRUNCATE; }

void add_elements(Bytes& bytes, Address start, const Layout& layout, MPI_Count count);

// The library will return an error for this call, and touch no buffer.
bool will_be_refused(const Call& call, const Transfer& transfer);

}  // namespace vgsafe::mpicheck
