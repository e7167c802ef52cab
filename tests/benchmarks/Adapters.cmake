# Not in the default build: name them as targets.
function(tfckpt_adapter_benchmark name)
  add_executable(${name}_benchmark EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/${name}_benchmark.cc)
  tfckpt_own_code(${name}_benchmark)
  target_link_libraries(${name}_benchmark PRIVATE tfckpt::tfckpt ${ARGN})
endfunction()

if(TFCKPT_HAVE_EIGEN)
  tfckpt_adapter_benchmark(eigen Eigen3::Eigen)
endif()
if(TFCKPT_HAVE_TORCH)
  tfckpt_adapter_benchmark(torch ${TORCH_LIBRARIES})
endif()
