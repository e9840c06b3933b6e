/* libibverbs without MPI: writes fresh buffers over a queue pair that is connected to itself.
 *   cc rdma_write.c $(pkg-config --cflags --libs vgsafe-verbs)
 *   ./a.out [GID_INDEX] */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vgsafe/verbs.h>

enum { SIZE = 1 << 20, ROUNDS = 20, PORT = 1 };

static void check(int error, const char* what) {
  if (error == 0) return;
  fprintf(stderr, "%s: %s\n", what, strerror(error));
  exit(1);
}

static void* need(void* result, const char* what) {
  if (result == NULL) check(errno != 0 ? errno : ENODEV, what);
  return result;
}

static struct ibv_qp* connect_to_self(struct ibv_pd* pd, struct ibv_cq* cq, int gid_index) {
  struct ibv_qp_init_attr init = {
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
  struct ibv_qp* qp = need(ibv_create_qp(pd, &init), "ibv_create_qp");
  struct ibv_port_attr port;
  check(ibv_query_port(pd->context, PORT, &port), "ibv_query_port");
  struct ibv_qp_attr to = {.port_num = PORT,
                           .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                           .path_mtu = port.active_mtu,
                           .dest_qp_num = qp->qp_num,
                           .timeout = 20,
                           .retry_cnt = 7,
                           .ah_attr = {.dlid = port.lid,
                                       .is_global = 1,
                                       .port_num = PORT,
                                       .grh = {.sgid_index = gid_index, .hop_limit = 1}}};
  check(ibv_query_gid(pd->context, PORT, gid_index, &to.ah_attr.grh.dgid) ? EINVAL : 0,
        "GID index");

  const int steps[][2] = {
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
      {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
      {IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC}};
  for (int step = 0; step < 3; step++) {
    to.qp_state = steps[step][0];
    check(ibv_modify_qp(qp, &to, IBV_QP_STATE | steps[step][1]), "ibv_modify_qp");
  }
  return qp;
}

static void rdma_write(struct ibv_qp* qp, vgsafe_cache* cache, char* target, const char* source) {
  vgsafe_registration from, to;
  check(vgsafe_register(cache, source, SIZE, 0, &from), "vgsafe_register");
  check(vgsafe_register(cache, target, SIZE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &to),
        "vgsafe_register");

  struct ibv_sge piece = {(uintptr_t)source, SIZE, vgsafe_mr(from)->lkey};
  struct ibv_send_wr *bad, request = {.sg_list = &piece,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_RDMA_WRITE,
                                      .wr.rdma = {(uintptr_t)target, vgsafe_mr(to)->rkey}};
  check(ibv_post_send(qp, &request, &bad), "ibv_post_send");
  struct ibv_wc done = {.status = IBV_WC_GENERAL_ERR};
  while (ibv_poll_cq(qp->send_cq, 1, &done) == 0) continue;
  check(done.status == IBV_WC_SUCCESS ? 0 : EIO, ibv_wc_status_str(done.status));

  vgsafe_release(&from);
  vgsafe_release(&to);
}

int main(int argc, char** argv) {
  struct ibv_device** devices = need(ibv_get_device_list(NULL), "RDMA devices");
  struct ibv_context* device = need(ibv_open_device(need(devices[0], "RDMA device")), "open");
  struct ibv_pd* pd = need(ibv_alloc_pd(device), "ibv_alloc_pd");
  struct ibv_cq* cq = need(ibv_create_cq(device, 2, NULL, NULL, 0), "ibv_create_cq");
  struct ibv_qp* qp = connect_to_self(pd, cq, argc > 1 ? atoi(argv[1]) : 0);
  vgsafe_cache* cache = need(vgsafe_verbs_cache_create(pd), "vgsafe_verbs_cache_create");

  for (int round = 1; round <= ROUNDS; round++) {
    char* source = need(vgsafe_alloc(SIZE), "vgsafe_alloc");
    char* target = need(vgsafe_alloc(SIZE), "vgsafe_alloc");
    memset(source, round, SIZE);
    rdma_write(qp, cache, target, source);
    check(memcmp(source, target, SIZE) == 0 ? 0 : EBADMSG, "the copy");
    vgsafe_free(target);
    vgsafe_free(source);
  }

  uint64_t misses = 0;
  vgsafe_counter("misses", &misses);
  printf("%d writes arrived, with %" PRIu64 " registrations\n", ROUNDS, misses);
  vgsafe_cache_destroy(cache);
  ibv_destroy_qp(qp);
  ibv_destroy_cq(cq);
  check(ibv_dealloc_pd(pd), "ibv_dealloc_pd");
  ibv_close_device(device);
  ibv_free_device_list(devices);
  return 0;
}
