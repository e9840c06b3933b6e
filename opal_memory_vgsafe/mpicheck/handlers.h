// What a row of the table can say of a call. A wrapper makes one of these, and runs `before` and
// `after` around the library's function. None has a destructor.
#pragma once

#include <array>

#include "mpicheck/buffers.h"
#include "mpicheck/call.h"

namespace vgsafe::mpicheck {

struct Operation;
struct Exposed;
struct Window;

struct Handler {
  static void before(Call& /*call*/) {}
  static void after(Call& /*call*/) {}
};

// on_transfers.cpp

struct Transfers {
  explicit Transfers(const Transfer& row) : transfer{row} {}
  void before(Call& call);
  void after(Call& call);

  const Transfer& transfer;
  Operation* operation = nullptr;
  MPI_Status own_status;
};

struct EndsSplit {
  void before(Call& call);
  void after(Call& call);

  MPI_Status own_status;
};

// `flag`, if there is one, tells whether it did.
struct Synchronises {
  static void before(Call& /*call*/) {}
  void after(Call& call) const;

  Index flag = kAbsent;
};

// on_requests.cpp

struct Completion {
  enum class Of : std::uint8_t { all, any, some };

  Of of;
  Index count;
  Index requests;
  Index flag = kAbsent;
  // Of `any`, the index; of `some`, the count that the indices follow.
  Index which = kAbsent;
};

// The user's array of requests, which the library sees without stand-ins.
struct RequestArray {
  static constexpr int kInline = 8;

  void hide_stand_ins(MPI_Request* requests, int count);
  void restore_stand_ins();

  MPI_Request* given = nullptr;
  MPI_Request* saved = nullptr;
  int size = 0;
  bool had_stand_ins = false;
  std::array<MPI_Request, kInline> storage;
};

struct Completes {
  explicit Completes(const Completion& row) : completion{row} {}
  void before(Call& call);
  void after(Call& call);

  const Completion& completion;
  RequestArray array;
  MPI_Status* allocated_statuses = nullptr;
  std::array<MPI_Status, RequestArray::kInline> own_statuses;
};

struct Starts {
  void before(Call& call);
  void after(Call& call);

  RequestArray array;
};

struct Cancels {
  void before(Call& call);
  void after(Call& call);

  RequestArray array;
};

struct FreesRequest : Handler {
  static void before(Call& call);
};

struct PeeksAtRequest {
  void before(Call& call);
  void after(Call& call);

  Operation* operation = nullptr;
  MPI_Status own_status;
};

struct ReadiesPartitions {
  enum class Form : std::uint8_t { one, range, list };
  void before(Call& call) const;
  static void after(Call& /*call*/) {}

  Form form;
};

struct TestsPartition {
  void before(Call& call);
  void after(Call& call) const;

  Operation* operation = nullptr;
};

// on_handles.cpp

// The handle and the request that its prototype shows.
struct Makes : Handler {
  static void after(Call& call);
};

struct Frees : Handler {
  static void before(Call& call);
};

struct GetsContents : Handler {
  static void after(Call& call);
};

struct GetsView : Handler {
  static void after(Call& call);
};

struct MakesOperator : Makes {
  static void before(Call& call);
};

struct ReducesLocally {
  static void before(Call& call);
  static void after(Call& call);
};

struct Finalizes {
  static void before(Call& call);
  static void after(Call& call);
};

// on_memory.cpp

struct AllocatesMemory : Handler {
  static void before(Call& call);
};

struct FreesMemory : Handler {
  static void before(Call& call);
};

// Memory of the user's, whose size follows its address.
struct ExposesMemory {
  void before(Call& call);
  void after(Call& call);

  Index address;
  Exposed* memory = nullptr;
};

struct DetachesMemory : Handler {
  static void after(Call& call);
};

struct AllocatesWindow {
  static void before(Call& call);
  static void after(Call& call);
};

struct AllocatesSharedWindow : Handler {
  static void after(Call& call);
};

struct FreesWindow {
  void before(Call& call);
  void after(Call& call) const;

  Window* window = nullptr;
};

// With one rank, or with all.
struct EndsEpoch {
  // A local flush after which the program's operations still count as pending.
  static void flush_unnoticed(int rank, MPI_Win window);

  static void before(Call& /*call*/) {}
  void after(Call& call) const;

  Index rank = kAbsent;
};

}  // namespace vgsafe::mpicheck
