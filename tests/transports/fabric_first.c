/* Opens a libfabric domain, as a storage client may, and only then starts MPI. */
#include <mpi.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <string.h>

int main(int argc, char** argv) {
  struct fi_info* hints = fi_allocinfo();
  struct fi_info* info;
  struct fid_fabric* fabric;
  struct fid_domain* domain;
  hints->fabric_attr->prov_name = strdup("verbs");
  hints->ep_attr->type = FI_EP_MSG;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  if (fi_getinfo(FI_VERSION(1, 14), NULL, NULL, 0, hints, &info) != 0 ||
      fi_fabric(info->fabric_attr, &fabric, NULL) != 0 ||
      fi_domain(fabric, info, &domain, NULL) != 0) {
    return 2;
  }
  MPI_Init(&argc, &argv);
  MPI_Finalize();
  return fi_close(&domain->fid) != 0 || fi_close(&fabric->fid) != 0;
}
