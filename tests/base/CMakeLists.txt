tfckpt_test(base SOURCES buffer_test.cc crc32c_test.cc parallel_test.cc LABELS core threads)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
target_sources(base_test PRIVATE cuda_driver_test.cc)

# It has the real driver's soname, but another file name, so that nothing finds it by accident.
add_library(fake_cuda_driver MODULE fake_cuda_driver.cc)
tfckpt_own_code(fake_cuda_driver)
target_link_options(fake_cuda_driver PRIVATE LINKER:-soname,libcuda.so.1)
add_dependencies(base_test fake_cuda_driver)
target_link_libraries(base_test PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(base_test PRIVATE TFCKPT_FAKE_CUDA_DRIVER="$<TARGET_FILE:fake_cuda_driver>")
