EXTRA_DIST += $(wildcard $(srcdir)/%D%/*.py $(srcdir)/%D%/*.c $(srcdir)/%D%/*.cpp $(srcdir)/%D%/*.h) \
  %D%/arrays.f90 %D%/packages.txt
