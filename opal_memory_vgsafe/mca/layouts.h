#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Options such as --enable-debug and --with-cuda change Open MPI's objects within one release.
// Names a class whose size in this process is not the one that vgsafe was built with, or is null.
const char* vgsafe_resized_class(void);

#ifdef __cplusplus
}
#endif
