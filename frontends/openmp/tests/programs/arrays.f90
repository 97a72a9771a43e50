! What Fortran adds: array descriptors, lower bounds, and allocatable components.
program arrays
  use omp_lib
  implicit none
  type field
    integer :: scale
    integer, allocatable :: cells(:)
  end type
  type(field) :: heat
  integer, allocatable :: grid(:, :)
  integer :: i, j, total
  logical :: is_host

  allocate (grid(0:7, 3), heat%cells(5))
  grid = 1
  total = 0
  !$omp target enter data map(to: grid)
  !$omp target teams distribute parallel do collapse(2) reduction(+: total)
  do j = 1, 3
    do i = 0, 7
      grid(i, j) = grid(i, j) + 10 * j + i
      total = total + grid(i, j)
    end do
  end do
  if (any(grid /= 1)) error stop "the host's copy has changed"
  !$omp target exit data map(from: grid)
  if (grid(7, 3) /= 38 .or. grid(0, 1) /= 11) error stop "wrong grid"
  if (total /= sum(grid)) error stop "wrong reduction"

  heat%scale = 3
  heat%cells = 2
  !$omp target map(heat%scale, heat%cells) map(from: is_host) nowait
  heat%cells(5) = heat%cells(5) * heat%scale
  is_host = omp_is_initial_device()
  !$omp end target
  !$omp taskwait
  if (is_host) error stop "the region ran on the host"
  if (any(heat%cells /= [2, 2, 2, 2, 6])) error stop "wrong component"
  print '(a)', 'checked'
end program
