#pragma once

#include <infiniband/verbs.h>

#include <cstring>
#include <mutex>
#include <stdexcept>

#include "fixtures.h"

namespace vgsafe::test {

// Reads through a registration by an RDMA write on a queue pair that is connected to itself.
class VerbsPins final : public Pins {
 public:
  VerbsPins() {
    ibv_device** devices = ibv_get_device_list(nullptr);
    need(devices != nullptr && devices[0] != nullptr);
    context_ = ibv_open_device(devices[0]);
    ibv_free_device_list(devices);
    domain_ = ibv_alloc_pd(context_);
    completions_ = ibv_create_cq(context_, 4, nullptr, nullptr, 0);
    inbox_region_ = ibv_reg_mr(domain_, inbox_.data(), inbox_.size(), kRights);
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = completions_;
    shape.cap = {4, 4, 1, 1, 0};
    shape.qp_type = IBV_QPT_RC;
    queue_ = ibv_create_qp(domain_, &shape);
    need(inbox_region_ != nullptr && queue_ != nullptr);
    connect_to_itself();
  }
  ~VerbsPins() override {
    ibv_destroy_qp(queue_);
    ibv_dereg_mr(inbox_region_);
    ibv_destroy_cq(completions_);
    ibv_dealloc_pd(domain_);
    ibv_close_device(context_);
  }

  bool read_through(void* record, const char* start, std::size_t size, char* copy) override {
    const std::lock_guard lock{mutex_};
    ibv_sge source{reinterpret_cast<Address>(start), static_cast<std::uint32_t>(size),
                   region_in(record)->lkey};
    ibv_send_wr write{};
    write.sg_list = &source;
    write.num_sge = 1;
    write.opcode = IBV_WR_RDMA_WRITE;
    write.send_flags = IBV_SEND_SIGNALED;
    write.wr.rdma = {reinterpret_cast<Address>(inbox_.data()), inbox_region_->rkey};
    ibv_send_wr* refused = nullptr;
    if (ibv_post_send(queue_, &write, &refused) != 0) return false;
    ibv_wc done{};
    while (ibv_poll_cq(completions_, 1, &done) == 0) sched_yield();
    std::memcpy(copy, inbox_.data(), size);
    return done.status == IBV_WC_SUCCESS;
  }

 private:
  static constexpr unsigned kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

  static void need(bool condition) {
    if (!condition) throw std::runtime_error{"cannot set up the verbs device"};
  }
  static ibv_mr*& region_in(void* record) { return *static_cast<ibv_mr**>(record); }

  int really_pin(Range pages, void* record) override {
    region_in(record) = ibv_reg_mr(domain_, pages.data(), pages.size(), kRights);
    return region_in(record) != nullptr ? 0 : errno;
  }
  void really_unpin(Range /*pages*/, void* record) override { ibv_dereg_mr(region_in(record)); }

  void connect_to_itself() {
    constexpr int kIpv4Gid = 1;
    ibv_qp_attr state{};
    state.qp_state = IBV_QPS_INIT;
    state.port_num = 1;
    state.qp_access_flags = kRights;
    need(ibv_modify_qp(queue_, &state,
                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
    state.qp_state = IBV_QPS_RTR;
    state.path_mtu = IBV_MTU_4096;
    state.dest_qp_num = queue_->qp_num;
    state.ah_attr.is_global = state.ah_attr.port_num = state.ah_attr.grh.hop_limit = 1;
    state.ah_attr.grh.sgid_index = kIpv4Gid;
    need(ibv_query_gid(context_, 1, kIpv4Gid, &state.ah_attr.grh.dgid) == 0);
    need(ibv_modify_qp(queue_, &state,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
    state.qp_state = IBV_QPS_RTS;
    state.timeout = 18;
    state.retry_cnt = state.rnr_retry = 7;
    need(ibv_modify_qp(queue_, &state,
                       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
  }

  std::mutex mutex_;
  Mapped inbox_{kLongestRead};
  ibv_context* context_ = nullptr;
  ibv_pd* domain_ = nullptr;
  ibv_cq* completions_ = nullptr;
  ibv_mr* inbox_region_ = nullptr;
  ibv_qp* queue_ = nullptr;
};

}  // namespace vgsafe::test
