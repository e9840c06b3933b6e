// In C, because 5.0's communicator.h is not valid C++.
#include "mca/layouts.h"

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "ompi/request/request.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/rcache/rcache.h"

#define RETURN_IF_RESIZED(type) \
  if (OBJ_CLASS(type)->cls_sizeof != sizeof(type)) return #type

const char* vgsafe_resized_class(void) {
  RETURN_IF_RESIZED(opal_object_t);
  RETURN_IF_RESIZED(opal_convertor_t);
  RETURN_IF_RESIZED(mca_rcache_base_registration_t);
  RETURN_IF_RESIZED(ompi_communicator_t);
  RETURN_IF_RESIZED(ompi_request_t);
  return NULL;
}
