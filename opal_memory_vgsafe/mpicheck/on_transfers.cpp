#include "mpicheck/checker.h"
#include "mpicheck/handlers.h"

namespace vgsafe::mpicheck {
namespace {

void need_status(Call& call, MPI_Status& own) {
  const Index status = call.signature.status;
  if (status != kAbsent && call.get<MPI_Status*>(status) == MPI_STATUS_IGNORE) {
    call.set(status, &own);
  }
}

void finish_blocking(Call& call, Operation& operation) {
  std::size_t received = call.result == MPI_SUCCESS ? Operations::kEverything : 0;
  if (operation.transfer->counted) {
    received = received_size(operation, *call.get<MPI_Status*>(call.signature.status), call.result);
  }
  checker->operations.finish(&call, operation, received);
  checker->operations.give_back(operation);
  checker->synchronised(call);
}

bool needs_shadow(const Operation& operation) {
  if (!checker->memcheck) return checker->operations.shadows_source(operation);
  const Bytes& target = operation.footprint.target;
  if (target.size == 0 || operation.partition_size != 0) return false;
  const Timing timing = operation.transfer->timing;
  const bool wanted = operation.target == Target::overlapping || timing == Timing::persistent ||
                      (operation.target == Target::sound && timing != Timing::blocking);
  // A peer may come for the bytes of a window before they have been copied there.
  return wanted && (checker->windows.empty() || !checker->windows.exposes(target.hull));
}

}  // namespace

VGSAFE_HOT void Transfers::before(Call& call) {
  const Locked lock;
  if (!checker->sites.locate(call)) return;
  if (may_be_plain(transfer)) plain_facts.add_users(call.return_address);
  Operations& operations = checker->operations;
  operation = &operations.take(transfer);
  Footprint& footprint = operation->footprint;
  checker->layouts.measure(call, transfer, footprint);
  if (transfer.counted) need_status(call, own_status);
  const bool persistent = transfer.timing == Timing::persistent;
  if (!persistent) {
    operations.check(call, *operation, true);
  } else if (transfer.source.blocks == Blocks::partitions ||
             transfer.target.blocks == Blocks::partitions) {
    operation->partition_size =
        (footprint.sent.size + footprint.target.size) / std::max(call.get<int>(1), 1);
  }
  if (!needs_shadow(*operation)) return;
  operations.redirect(call, *operation);
  if (!persistent) operations.fill_shadow(*operation);
}

VGSAFE_HOT void Transfers::after(Call& call) {
  if (operation == nullptr) return;
  // osc ucx may complete the request of MPI_Rget before the data has come, and the shadow is
  // copied out and freed then.
  if (transfer.timing == Timing::epoch && call.signature.request != kAbsent &&
      operation->shadow.start != 0 && call.result == MPI_SUCCESS) {
    EndsEpoch::flush_unnoticed(call.get<int>(transfer.target.peer),
                               call.get<MPI_Win>(call.signature.window));
  }
  const Locked lock;
  if (transfer.timing == Timing::blocking) return finish_blocking(call, *operation);
  if (call.result != MPI_SUCCESS) return checker->operations.give_back(*operation);

  const Signature& signature = call.signature;
  if (transfer.timing == Timing::persistent) {
    operation->made = checker->reports.note(call);
  } else {
    checker->operations.begin(call, *operation);
  }
  if (signature.request != kAbsent) {
    checker->requests.add(*operation, *call.get<MPI_Request*>(signature.request));
  }
  if (transfer.timing == Timing::split) {
    checker->split_by_file.set(call.get<Address>(signature.file), *operation);
  } else if (transfer.timing == Timing::epoch) {
    const int rank = call.get<int>(std::max(transfer.source.peer, transfer.target.peer));
    checker->windows[call.get<MPI_Win>(signature.window)].pending_by_rank[rank].push_back(
        *operation);
  }
}

void EndsSplit::before(Call& call) { need_status(call, own_status); }

void EndsSplit::after(Call& call) {
  const Locked lock;
  const auto file = call.get<Address>(call.signature.file);
  Operation* operation = checker->split_by_file.find(file);
  if (operation == nullptr || !checker->sites.locate(call)) return;
  checker->split_by_file.erase(file);
  finish_blocking(call, *operation);
}

void Synchronises::after(Call& call) const {
  if (call.result != MPI_SUCCESS || (flag != kAbsent && *call.get<int*>(flag) == 0)) return;
  const Locked lock;
  if (checker->sites.locate(call)) checker->synchronised(call);
}

}  // namespace vgsafe::mpicheck
