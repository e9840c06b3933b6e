pkginclude_HEADERS = %D%/vgsafe/vgsafe.h %D%/vgsafe/vgsafe.hpp
if HAVE_VERBS
pkginclude_HEADERS += %D%/vgsafe/verbs.h
endif
