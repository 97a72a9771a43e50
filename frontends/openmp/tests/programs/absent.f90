program absent
  real :: pressure(10)
  pressure = 0
  ! The message has to name the next line.
  !$omp target enter data map(present, to: pressure)
end program
