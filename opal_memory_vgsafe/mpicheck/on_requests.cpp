// These also serve calls that seem to be the library's own: a user's callback that ends in one
// returns there.
#include <algorithm>

#include "mpicheck/checker.h"
#include "mpicheck/handlers.h"

namespace vgsafe::mpicheck {
namespace {

void settle(Call& call, MPI_Request handle, MPI_Request now, const MPI_Status& status, int error) {
  Operation* operation = checker->requests.find(handle);
  if (operation == nullptr) return;
  if (operation->active) {
    checker->operations.finish(&call, *operation, received_size(*operation, status, error));
  }
  if (now == MPI_REQUEST_NULL) {
    checker->requests.remove(*operation);
    checker->operations.give_back(*operation);
  } else if (operation->made != nullptr) {
    checker->reports.release(operation->started);
  }
}

// For a request that is passed by value.
Operation* unmask(Call& call, Index request) {
  Operation* operation = checker->requests.find(call.get<MPI_Request>(request));
  if (operation != nullptr) call.set(request, operation->request);
  return operation;
}

// Whether the call got as far as to look at its requests.
bool was_accepted(int result) { return result != MPI_ERR_ARG && result != MPI_ERR_REQUEST; }

}  // namespace

void RequestArray::hide_stand_ins(MPI_Request* requests, int count) {
  if (requests == nullptr || count <= 0) return;
  given = requests;
  size = count;
  saved = count <= kInline ? storage.data() : new MPI_Request[count];
  had_stand_ins = checker->requests.has_stand_ins();
  for (int index = 0; index < count; ++index) {
    saved[index] = given[index];
    if (had_stand_ins) given[index] = checker->requests.librarys(saved[index]);
  }
}

void RequestArray::restore_stand_ins() {
  for (int index = 0; had_stand_ins && index < size; ++index) {
    if (given[index] != MPI_REQUEST_NULL) given[index] = saved[index];
  }
  if (size > kInline) delete[] saved;
}

VGSAFE_HOT void Completes::before(Call& call) {
  const Locked lock;
  array.hide_stand_ins(call.get<MPI_Request*>(completion.requests),
                       completion.count == kAbsent ? 1 : call.get<int>(completion.count));
  if (call.get<MPI_Status*>(call.signature.status) != MPI_STATUS_IGNORE) return;
  if (completion.of != Completion::Of::any && array.size > RequestArray::kInline) {
    allocated_statuses = new MPI_Status[array.size];
  }
  call.set(call.signature.status,
           allocated_statuses != nullptr ? allocated_statuses : own_statuses.data());
}

VGSAFE_HOT void Completes::after(Call& call) {
  const Locked lock;
  if (array.size > 0 && was_accepted(call.result) &&
      (completion.flag == kAbsent || *call.get<int*>(completion.flag) != 0)) {
    const bool by_user = checker->sites.locate(call);
    const auto* statuses = call.get<MPI_Status*>(call.signature.status);
    int count = array.size;
    const int* indices = nullptr;
    if (completion.of == Completion::Of::any) {
      indices = call.get<int*>(completion.which);
      count = *indices == MPI_UNDEFINED ? 0 : 1;
    } else if (completion.of == Completion::Of::some) {
      indices = call.get<int*>(static_cast<Index>(completion.which + 1));
      count = *call.get<int*>(completion.which);
    }
    for (int done = 0; done < count; ++done) {
      const int index = indices != nullptr ? indices[done] : done;
      const int error = call.result == MPI_ERR_IN_STATUS ? statuses[done].MPI_ERROR : call.result;
      if (error == MPI_ERR_PENDING) continue;
      settle(call, array.saved[index], array.given[index], statuses[done], error);
    }
    if (by_user && count > 0) checker->synchronised(call);
  }
  array.restore_stand_ins();
  delete[] allocated_statuses;
}

VGSAFE_HOT void Starts::before(Call& call) {
  const Locked lock;
  checker->sites.locate(call);
  array.hide_stand_ins(call.get<MPI_Request*>(call.signature.request),
                       call.signature.request == 0 ? 1 : call.get<int>(0));
  // One by one, so that each is checked against those before it.
  for (MPI_Request handle : std::span{array.saved, std::size_t(array.size)}) {
    Operation* operation = checker->requests.find(handle);
    if (operation == nullptr || operation->active ||
        operation->transfer->timing != Timing::persistent) {
      continue;
    }
    checker->reports.release(operation->started);
    checker->operations.check(call, *operation, false);
    checker->operations.fill_shadow(*operation);
    checker->operations.begin(call, *operation);
  }
}

void Starts::after(Call& /*call*/) {
  const Locked lock;
  for (int index = 0; index < array.size; ++index) {
    Operation* operation = checker->requests.find(array.saved[index]);
    if (operation == nullptr || operation->request == array.given[index]) continue;
    // A buffered send that is still under way gets a new request.
    checker->requests.remove(*operation);
    checker->requests.add(*operation, array.given[index]);
    array.saved[index] = array.given[index];
  }
  array.restore_stand_ins();
}

void Cancels::before(Call& call) {
  const Locked lock;
  array.hide_stand_ins(call.get<MPI_Request*>(0), 1);
  if (array.size == 0) return;
  if (Operation* operation = checker->requests.find(*array.saved)) operation->cancel_asked = true;
}

void Cancels::after(Call& /*call*/) { array.restore_stand_ins(); }

void FreesRequest::before(Call& call) {
  auto* handle = call.get<MPI_Request*>(0);
  const Locked lock;
  Operation* operation = handle == nullptr ? nullptr : checker->requests.find(*handle);
  if (operation == nullptr) return;
  checker->requests.remove(*operation);
  *handle = operation->request;
  if (operation->in_epoch.is_linked()) return;
  // Nothing will tell when a freed send completes.
  operation->watches_sent = false;
  if (operation->active &&
      (operation->footprint.target.size != 0 || operation->shadow.start != 0)) {
    checker->requests.orphans().push_back(operation);
    checker->open_or_close_short_way();
    *handle = MPI_REQUEST_NULL;
    return call.answer(MPI_SUCCESS);
  }
  operation->active = false;
  checker->operations.give_back(*operation);
}

void PeeksAtRequest::before(Call& call) {
  const Locked lock;
  operation = unmask(call, 0);
  if (call.get<MPI_Status*>(2) == MPI_STATUS_IGNORE) call.set(2, &own_status);
}

void PeeksAtRequest::after(Call& call) {
  if (operation == nullptr || call.result != MPI_SUCCESS || *call.get<int*>(1) == 0) return;
  const Locked lock;
  checker->sites.locate(call);
  if (operation->active) {
    const MPI_Status& status = *call.get<MPI_Status*>(2);
    checker->operations.finish(&call, *operation, received_size(*operation, status, MPI_SUCCESS));
  }
  checker->synchronised(call);
}

void ReadiesPartitions::before(Call& call) const {
  const Locked lock;
  checker->sites.locate(call);
  Operation* operation = unmask(call, static_cast<Index>(call.signature.arity - 1));
  if (operation == nullptr) return;
  const auto check = [&](std::size_t first, std::size_t last) {
    const std::size_t size = operation->partition_size;
    checker->operations.check_sent(call, *operation, first * size, (last + 1) * size);
    operation->watches_sent = false;
  };
  if (form != Form::list) return check(call.get<int>(0), call.get<int>(form == Form::one ? 0 : 1));
  const int* list = call.get<int*>(1);
  for (int index = 0; list != nullptr && index < call.get<int>(0); ++index) {
    check(list[index], list[index]);
  }
}

void TestsPartition::before(Call& call) {
  const Locked lock;
  operation = unmask(call, 0);
}

void TestsPartition::after(Call& call) const {
  if (operation == nullptr || call.result != MPI_SUCCESS || *call.get<int*>(2) == 0) return;
  const std::size_t from = call.get<int>(1) * operation->partition_size;
  checker->operations.accept(*operation, from, from + operation->partition_size);
}

}  // namespace vgsafe::mpicheck
