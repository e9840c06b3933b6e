"""What configure found."""

import functools

from harness import BUILD, run


@functools.cache
def words(variable):
    """The words of one of the Makefile's variables."""
    return tuple(run(["make", "--silent", "--old-file=Makefile", "-C", BUILD, f"print-{variable}"]).stdout.split())


def internal_flags():
    """Flags for a test program that uses Open MPI's internal headers."""
    return *words("OPAL_CPPFLAGS"), "-lopen-pal"
