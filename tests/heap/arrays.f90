program arrays
  use, intrinsic :: iso_c_binding
  implicit none
  interface
    integer(c_int) function vgsafe_owns(address) bind(c)
      import
      type(c_ptr), value :: address
    end function
  end interface
  real, allocatable, target :: small(:), large(:, :)
  allocate(small(10), large(1000, 1000))
  print '(i0, 1x, i0)', vgsafe_owns(c_loc(small)), vgsafe_owns(c_loc(large))
end program
