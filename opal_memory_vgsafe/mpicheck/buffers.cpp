#include "mpicheck/buffers.h"

#include <numeric>
#include <span>

#include "mpicheck/plain_messages.h"

namespace vgsafe::mpicheck {
namespace {

constexpr int kAllBlocks = -1;

struct Group {
  int rank = 0;
  int members = 0;
  int peers = 0;
  int inter = 0;
};

// Empty for a call without a valid communicator.
Group group_of(const Call& call) {
  Group group;
  if (call.signature.comm == kAbsent) return group;
  auto* comm = call.get<MPI_Comm>(call.signature.comm);
  if (comm == nullptr || comm == MPI_COMM_NULL) return group;
  PMPI_Comm_rank(comm, &group.rank);
  PMPI_Comm_size(comm, &group.members);
  PMPI_Comm_test_inter(comm, &group.inter);
  group.peers = group.members;
  if (group.inter != 0) PMPI_Comm_remote_size(comm, &group.peers);
  return group;
}

// Whether each neighbour exists: the border of a Cartesian grid has MPI_PROC_NULL.
[[gnu::noinline]] std::vector<bool> neighbors_of(MPI_Comm comm, int rank, bool incoming) {
  int topology = MPI_UNDEFINED;
  int in = 0;
  int out = 0;
  PMPI_Topo_test(comm, &topology);
  if (topology == MPI_CART) {
    std::vector<bool> exists;
    int dimensions = 0;
    PMPI_Cartdim_get(comm, &dimensions);
    for (int dimension = 0; dimension < dimensions; ++dimension) {
      PMPI_Cart_shift(comm, dimension, 1, &in, &out);
      exists.insert(exists.end(), {in != MPI_PROC_NULL, out != MPI_PROC_NULL});
    }
    return exists;
  }
  if (topology == MPI_GRAPH) {
    PMPI_Graph_neighbors_count(comm, rank, &in);
    out = in;
  } else if (topology == MPI_DIST_GRAPH) {
    int weighted = 0;
    PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
  }
  return std::vector<bool>(incoming ? in : out, true);
}

// Works out the footprint of one call.
class Survey {
 public:
  Survey(Layouts& layouts, const Call& call, const Transfer& transfer, Footprint& footprint)
      : layouts_{layouts}, call_{call}, transfer_{transfer}, footprint_{footprint} {}

  void point_to_point() {
    const Buffer& source = transfer_.source;
    const Buffer& target = transfer_.target;
    if (has_peer(source) && !is_ignored_origin()) {
      add(footprint_.sent, source, address(source));
      if (transfer_.compare != kAbsent) {
        add(footprint_.sent, source, call_.get<Address>(transfer_.compare));
      }
    }
    if (!has_peer(target)) return;
    add(footprint_.target, target, address(target));
    footprint_.filled = footprint_.target.size;
    footprint_.sent_from_target = source.address != kAbsent && address(source) == address(target);
  }

  [[gnu::noinline]] void collective() {
    group_ = group_of(call_);
    if (group_.members == 0) return;
    const Buffer& source = transfer_.source;
    const Buffer& target = transfer_.target;
    const bool receives = takes_part(target);
    const bool sends = takes_part(source);
    const bool source_in_place = sends && is_in_place(source);
    const bool target_in_place = receives && is_in_place(target);
    if (receives && !target_in_place) {
      const bool keeps_own = source_in_place && transfer_.in_place == InPlace::nothing;
      add(footprint_.target, target, address(target), kAllBlocks,
          keeps_own ? group_.rank : kAllBlocks);
      footprint_.filled = footprint_.target.size;
    }
    if (source_in_place) {
      if (!is_in_place(target)) read_in_place();
    } else if (sends) {
      add(footprint_.sent, source, address(source), kAllBlocks,
          target_in_place ? group_.rank : kAllBlocks);
    }
  }

 private:
  Address address(const Buffer& buffer) const { return call_.get<Address>(buffer.address); }
  bool is_in_place(const Buffer& buffer) const { return address(buffer) == key_of(MPI_IN_PLACE); }

  bool has_peer(const Buffer& buffer) const {
    return buffer.address != kAbsent &&
           (buffer.peer == kAbsent || call_.get<int>(buffer.peer) != MPI_PROC_NULL);
  }

  bool is_ignored_origin() const {
    return call_.signature.op != kAbsent && call_.get<MPI_Op>(call_.signature.op) == MPI_NO_OP;
  }

  bool takes_part(const Buffer& buffer) const {
    if (buffer.address == kAbsent) return false;
    if (buffer.party == Party::all) return true;
    if (buffer.party == Party::not_first) return group_.rank != 0;
    const int root = call_.get<int>(transfer_.root);
    if (group_.inter != 0) return buffer.party == Party::root ? root == MPI_ROOT : root >= 0;
    return buffer.party == Party::members || (root == group_.rank) == (buffer.party == Party::root);
  }

  void read_in_place() {
    const Buffer& target = transfer_.target;
    footprint_.sent_from_target = true;
    if (transfer_.in_place == InPlace::own_block) {
      add(footprint_.sent, target, address(target), group_.rank);
    } else if (transfer_.in_place == InPlace::target) {
      footprint_.sent = footprint_.target;
    } else if (transfer_.in_place == InPlace::source) {
      add(footprint_.sent, transfer_.source, address(target));
      footprint_.target = footprint_.sent;
    }
  }

  void add_block(Bytes& bytes, Address start, MPI_Datatype type, MPI_Count count,
                 MPI_Count elements_before = 0) {
    const Layout* layout = count > 0 ? layouts_.find(type) : nullptr;
    if (layout == nullptr || layout->pieces.empty()) return;
    // A null buffer is MPI_BOTTOM only with absolute addresses.
    if (start == 0 && layout->pieces.front().begin == 0) return;
    footprint_.may_hold_long_double |= layout->may_hold_long_double;
    add_elements(bytes, start + elements_before * layout->extent, *layout, count);
  }

  MPI_Count total_count(const Buffer& buffer) const {
    if (buffer.blocks == Blocks::one) return call_.get<int>(buffer.count);
    if (buffer.blocks == Blocks::single) return 1;
    if (buffer.blocks == Blocks::per_member) {
      return MPI_Count{call_.get<int>(buffer.count)} * group_.members;
    }
    if (buffer.blocks == Blocks::partitions) {
      return call_.get<int>(buffer.count) * call_.get<MPI_Count>(after(buffer.count));
    }
    const int* counts = call_.get<const int*>(buffer.count);
    if (counts == nullptr) return 0;
    return buffer.blocks == Blocks::own
               ? counts[group_.rank]
               : std::accumulate(counts, counts + group_.members, MPI_Count{0});
  }

  static Index after(Index index) { return static_cast<Index>(index + 1); }

  void add_block_of_peer(Bytes& bytes, const Buffer& buffer, Address start, int peer) {
    if (buffer.blocks == Blocks::per_peer) {
      const MPI_Count count = call_.get<int>(buffer.count);
      return add_block(bytes, start, call_.get<MPI_Datatype>(buffer.type), count, count * peer);
    }
    const int* counts = call_.get<const int*>(buffer.count);
    const int* places = call_.get<const int*>(after(buffer.count));
    if (counts == nullptr || places == nullptr || counts[peer] <= 0) return;
    if (buffer.blocks == Blocks::listed) {
      return add_block(bytes, start, call_.get<MPI_Datatype>(buffer.type), counts[peer],
                       places[peer]);
    }
    const auto* types = call_.get<const MPI_Datatype*>(buffer.type);
    if (types == nullptr) return;
    const MPI_Aint place =
        transfer_.neighbors ? call_.get<const MPI_Aint*>(after(buffer.count))[peer] : places[peer];
    add_block(bytes, start + place, types[peer], counts[peer]);
  }

  void add(Bytes& bytes, const Buffer& buffer, Address start, int only_block = kAllBlocks,
           int skipped_block = kAllBlocks) {
    if (buffer.blocks != Blocks::per_peer && buffer.blocks != Blocks::listed &&
        buffer.blocks != Blocks::typed) {
      return add_block(bytes, start, call_.get<MPI_Datatype>(buffer.type), total_count(buffer));
    }
    if (only_block != kAllBlocks) return add_block_of_peer(bytes, buffer, start, only_block);
    if (!transfer_.neighbors) {
      for (int peer = 0; peer < group_.peers; ++peer) {
        if (peer != skipped_block) add_block_of_peer(bytes, buffer, start, peer);
      }
      return;
    }
    int peer = 0;
    for (const bool exists : neighbors_of(call_.get<MPI_Comm>(call_.signature.comm), group_.rank,
                                          &buffer == &transfer_.target)) {
      if (exists) add_block_of_peer(bytes, buffer, start, peer);
      ++peer;
    }
  }

  Layouts& layouts_;
  const Call& call_;
  const Transfer& transfer_;
  Footprint& footprint_;
  Group group_;
};

}  // namespace

void Bytes::add(Range range) {
  size += range.size();
  hull = hull.hull(range);
  if (!ranges.empty() && ranges.back().end == range.begin) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

void add_elements(Bytes& bytes, Address start, const Layout& layout, MPI_Count count) {
  if (layout.pieces.size() == 1 && layout.pieces[0].size() == std::size_t(layout.extent)) {
    const Address begin = start + layout.pieces[0].begin;
    return bytes.add({begin, begin + count * layout.extent});
  }
  for (; count > 0; --count, start += layout.extent) {
    for (const Range& piece : layout.pieces) bytes.add({start + piece.begin, start + piece.end});
  }
}

[[gnu::noinline]] const Layout* Layouts::add(MPI_Datatype type) {
  if (type == nullptr || type == MPI_DATATYPE_NULL) return nullptr;
  Layout& layout = layouts_.take();
  layout.pieces.clear();
  if (!host_.lay_out(type, layout)) {
    layouts_.give_back(layout);
    return nullptr;
  }
  table_.set(key_of(type), layout);
  if (layout.pieces.size() == 1 && layout.pieces[0] == Range{0, Address(layout.extent)}) {
    plain_facts.set_size(key_of(type), layout.extent);
  }
  return &layout;
}

void Layouts::forget(Address type) {
  if (Layout* layout = table_.find(type)) {
    table_.erase(type);
    plain_facts.set_size(type, 0);
    layouts_.give_back(*layout);
  }
}

void Layouts::measure(const Call& call, const Transfer& transfer, Footprint& footprint) {
  footprint.sent.clear();
  footprint.target.clear();
  footprint.filled = 0;
  footprint.sent_from_target = footprint.may_hold_long_double = false;
  Survey survey{*this, call, transfer, footprint};
  const bool collective =
      transfer.root != kAbsent || transfer.in_place != InPlace::never || transfer.neighbors;
  collective ? survey.collective() : survey.point_to_point();
}

[[gnu::noinline]] bool will_be_refused(const Call& call, const Transfer& transfer) {
  if (call.signature.comm == kAbsent) return false;
  const Group group = group_of(call);
  for (const Index index : {transfer.source.peer, transfer.target.peer, transfer.root}) {
    if (index == kAbsent) continue;
    const int rank = call.get<int>(index);
    const bool special = rank == MPI_PROC_NULL || (rank == MPI_ROOT && index == transfer.root) ||
                         (rank == MPI_ANY_SOURCE && index == transfer.target.peer);
    if (!special && (rank < 0 || rank >= group.peers)) return true;
  }
  // A sender's tag follows the rank.
  const Index destination = transfer.source.peer;
  if (destination != kAbsent && call.get<int>(static_cast<Index>(destination + 1)) < 0) return true;
  if (call.signature.op != kAbsent && call.get<MPI_Op>(call.signature.op) == MPI_OP_NULL)
    return true;
  return group.members == 0;
}

}  // namespace vgsafe::mpicheck
