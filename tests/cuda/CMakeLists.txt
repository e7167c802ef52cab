if(NOT TFCKPT_HAVE_CUDA)
  return()
endif()

# The staging and ordering logic, on a simulated GPU.
tfckpt_test(cuda EXTRA SOURCES fake_gpu.cc staging_test.cc
  LIBRARIES tfckpt::cuda tfckpt_adapter_checks LABELS core threads)
if(TFCKPT_HAVE_DLPACK)
  target_sources(cuda_test PRIVATE dlpack_test.cc)
  target_link_libraries(cuda_test PRIVATE dlpack::dlpack)
endif()

# The tests and the benchmark that need a real one.
tfckpt_test(gpu SOURCES gpu_benchmark.cc gpu_main.cc gpu_test.cc
  LIBRARIES tfckpt::cuda tfckpt_adapter_checks)
set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
