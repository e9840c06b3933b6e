! In the form that buffer_bugs.c explains. Compile with -DHEADER, -DMODULE or -DF08.
#ifdef F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

subroutine larger(from, into, count, datatype)
  implicit none
  integer :: count, datatype, from(count), into(count), i
  do i = 1, count
    if (from(i) > into(i)) into(i) = from(i)
  end do
end subroutine

program bindings
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#ifdef HEADER
  include 'mpif.h'
#endif
  integer, parameter :: large = 80000
  integer, allocatable, asynchronous :: in(:), out(:)
  integer :: rank, peer, e
  logical :: bug
  HANDLE(MPI_Request) :: requests(3)
  HANDLE(MPI_Comm) :: first, second
  HANDLE(MPI_Op) :: op
#ifdef F08
  procedure(MPI_User_function) :: larger
#else
  external larger
#endif

  bug = command_argument_count() > 0
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  peer = 1 - rank
  allocate(in(large), out(large))
  out = rank

  call MPI_Isend(out, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(1), e)
  call MPI_Isend(out, 2, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2), e)  ! earlier
  if (bug) out(2) = 5
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)  ! finds send-modified
  call MPI_Recv(in, 2, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
  call MPI_Irecv(in, 2, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(3), e)  ! earlier
  if (bug) in(1) = 0  ! finds recv-access
  call MPI_Wait(requests(3), MPI_STATUS_IGNORE, e)
  if (in(2) /= peer) print *, 'FAILED'

  if (bug) call MPI_Bcast(in, 3, MPI_INTEGER, 0, MPI_COMM_SELF, e)  ! finds send-uninit
  if (bug) call MPI_Bcast(in, 4, MPI_INTEGER, 0, MPI_COMM_SELF, e)  ! finds send-uninit
  out = rank
  call MPI_Op_create(larger, .true., op, e)
  call MPI_Allreduce(MPI_IN_PLACE, out, large, MPI_INTEGER, op, MPI_COMM_WORLD, e)
  call MPI_Op_free(op, e)
  if (any(out /= 1)) print *, 'FAILED'

  call MPI_Comm_dup(MPI_COMM_WORLD, first, e)  ! leaks comm-leak
  call MPI_Comm_dup(MPI_COMM_WORLD, second, e)  ! leaks comm-leak
  if (.not. bug) call MPI_Comm_free(first, e)
  if (.not. bug) call MPI_Comm_free(second, e)
  deallocate(in, out)
  call MPI_Finalize(e)
  print '(a)', 'finished'
end program
