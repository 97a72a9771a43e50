! Updates of sections with gaps. Fortran's own assignment to the section gives what has to arrive.
program faces
  implicit none
  integer, allocatable :: cube(:, :, :), wanted(:, :, :)
  integer, target :: plain(4, 3)
  integer, pointer :: view(:, :)
  integer :: n = 3
  character(8) :: mistake

  allocate (cube(0:4, 4, 3), wanted(0:4, 4, 3))
  cube = 1
  plain = 1
  !$omp target enter data map(to: cube, plain)
  call get_command_argument(1, mistake)
  if (mistake == 'lengths') then
    !$omp target update from(cube(2:n, 1:n, 1))
  else if (mistake == 'extents') then
    !$omp target update from(plain(2, :))
  end if
  cube = 0
  wanted = 0
  plain = 0

  !$omp target update from(cube(n, :, :))
  wanted(n, :, :) = 1
  call check
  !$omp target update from(cube(:, 2, :))
  wanted(:, 2, :) = 1
  call check
  !$omp target update from(cube(1:n, 2:3, 2:))
  wanted(1:n, 2:3, 2:) = 1
  call check
  !$omp target update from(cube(0:n + 1, 2:n, n))
  wanted(0:n + 1, 2:n, n) = 1
  call check
  !$omp target update from(cube(1:n, 3:n, 2))
  wanted(1:n, 3:n, 2) = 1
  call check

  view => plain
  !$omp target update from(view(2, :), plain(:, 3))
  if (sum(plain) /= 6 .or. any(plain(2, :) /= 1) .or. any(plain(:, 3) /= 1)) error stop "wrong view"
  print '(a)', 'checked'

contains
  subroutine check
    if (any(cube /= wanted)) error stop "wrong elements"
    cube = 0
    wanted = 0
  end subroutine
end program
