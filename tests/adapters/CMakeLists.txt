add_library(tfckpt_adapter_checks STATIC checks.cc)
tfckpt_own_code(tfckpt_adapter_checks)
target_link_libraries(tfckpt_adapter_checks PUBLIC tfckpt_test_support)
target_compile_options(tfckpt_adapter_checks PRIVATE $<$<CONFIG:Release>:-O0>)

set(sources strided_test.cc wide_matrix_test.cc)
set(libraries tfckpt_adapter_checks)
if(TFCKPT_HAVE_DLPACK)
  list(APPEND sources dlpack_test.cc)
  list(APPEND libraries dlpack::dlpack)
endif()
tfckpt_test(strided SOURCES ${sources} LIBRARIES ${libraries} LABELS core)

if(TFCKPT_HAVE_EIGEN)
  tfckpt_test(eigen EXTRA SOURCES eigen_test.cc LIBRARIES tfckpt_adapter_checks Eigen3::Eigen LABELS core)
endif()
if(TFCKPT_HAVE_TORCH)
  # One unity file, since libtorch's headers take most of the time.
  tfckpt_test(torch SOURCES torch_module_test.cc torch_optimizer_test.cc torch_tensor_test.cc
    LIBRARIES tfckpt_adapter_checks ${TORCH_LIBRARIES})
  set_target_properties(torch_test PROPERTIES UNITY_BUILD ON)
endif()
