noinst_LTLIBRARIES += libtransports.la
libtransports_la_SOURCES = \
  %D%/accounts.cpp %D%/accounts.h \
  %D%/buffer_guard.cpp %D%/buffer_guard.h \
  %D%/fabric_abi.h \
  %D%/fabric_monitor.cpp %D%/fabric_monitor.h \
  %D%/loaded_library.h \
  %D%/release_relay.cpp %D%/release_relay.h \
  %D%/ucx_abi.h \
  %D%/ucx_library.cpp %D%/ucx_library.h \
  %D%/ucx_thresholds.cpp %D%/ucx_thresholds.h

mca_memory_vgsafe_la_SOURCES += \
  opal_memory_vgsafe/mca/transports_interpose.h \
  opal_memory_vgsafe/mca/transports_ucx.cpp opal_memory_vgsafe/mca/transports_ucx.h
mca_memory_vgsafe_la_LIBADD += libtransports.la
