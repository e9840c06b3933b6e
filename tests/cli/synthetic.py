"""Files in Valgrind's formats, for cases that a real run gives too slowly or too seldom."""

from xml.sax.saxutils import escape

APP = "/home/user/app"
MPI = "/opt/mpi/lib/libmpi.so.40"
LIBC = "/usr/lib/libc.so.6"


def tags(**values):
    return "".join(f"<{k}>{escape(str(v))}</{k}>" for k, v in values.items() if v is not None)


def frame(function, line=None, *, file="app.c", folder="/home/user", obj=APP, ip="0x109123"):
    source = tags(dir=folder, file=file, line=line) if line else ""
    return f"<frame>{tags(ip=ip, obj=obj, fn=function)}{source}</frame>\n"


def stack(*frames):
    return f"<stack>\n{''.join(frames)}</stack>\n"


def error(kind, what, *frames, more="", unique=0):
    head = tags(unique=hex(unique), tid=1, kind=kind, what=what)
    return f"<error>\n{head}\n{stack(*frames)}{more}</error>\n"


def bad_write(*frames, **options):
    return error("InvalidWrite", "Invalid write of size 4", *frames, **options)


def leak(size, *frames, kind="Leak_DefinitelyLost"):
    figures = tags(text=f"{size} bytes in 1 blocks are lost", leakedbytes=size, leakedblocks=1)
    malloc = frame("malloc", obj="/opt/valgrind/vgpreload_memcheck.so")
    return f"<error>\n{tags(kind=kind)}<xwhat>{figures}</xwhat>\n{stack(malloc, *frames)}</error>\n"


def document(*records, rank=None, pid=4711, command="./app"):
    qualifier = f"<logfilequalifier>{tags(var='OMPI_COMM_WORLD_RANK', value=rank)}</logfilequalifier>"
    return (
        '<?xml version="1.0"?>\n\n<valgrindoutput>\n\n'
        + tags(protocolversion=4, protocoltool="memcheck", pid=pid, tool="memcheck")
        + (qualifier if rank is not None else "")
        + f"<args><argv>{tags(exe=command)}</argv></args>\n"
        + "".join(records)
        + "</valgrindoutput>\n"
    )


def write_ranks(folder, *ranks, **options):
    """Writes one file for each list of records."""
    folder.mkdir(exist_ok=True)
    for rank, records in enumerate(ranks):
        (folder / f"vg.{900 + rank}.xml").write_text(document(*records, rank=rank, **options))
    return folder


def massif(*snapshots, unit="ms"):
    """A snapshot is (time, bytes) or (time, bytes, the lines of its tree)."""
    text = f"desc: (none)\ncmd: ./app\ntime_unit: {unit}\n"
    for number, (time, size, *tree) in enumerate(snapshots):
        text += (
            f"#-----------\nsnapshot={number}\n#-----------\ntime={time}\nmem_heap_B={size}\n"
            f"mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree={'peak' if tree else 'empty'}\n"
        ) + "".join(f"{line}\n" for line in (tree[0] if tree else []))
    return text


def simple_massif(peak, place="grow (/home/user/app.c:7)"):
    tree = [f"n1: {peak} (heap allocation functions) malloc", f" n0: {peak} 0x1091C2: {place}"]
    return massif((0, 0), (500, peak // 2), (1000, peak, tree), (1500, 0))
