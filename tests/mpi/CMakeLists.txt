# tests/conformance/test_mpi.py starts this under mpirun.
if(TFCKPT_HAVE_MPI)
  add_executable(mpi_test main.cc mpi_test.cc)
  tfckpt_own_code(mpi_test)
  target_compile_options(mpi_test PRIVATE -O0)
  target_link_libraries(mpi_test PRIVATE tfckpt_test_support tfckpt::mpi)
endif()
