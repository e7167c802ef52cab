tfckpt_test(compatibility LABELS core
  SOURCES released_file_system_test.cc stored_run_test.cc stored_run_0_2_test.cc)

add_executable(write_stored_run write_stored_run.cc)
tfckpt_own_code(write_stored_run)
tfckpt_compile_quickly(write_stored_run 0)
target_link_libraries(write_stored_run PRIVATE tfckpt_test_support)

# The examples of release 0.1, unedited, against today's headers and library. They were not written
# for Windows.
if(WIN32)
  return()
endif()
set(released ${PROJECT_SOURCE_DIR}/tests/data/examples/0.1)

add_library(released_example_common STATIC
  ${released}/common/dataset.cc ${released}/common/flags.cc ${released}/common/network.cc)
tfckpt_compile_quickly(released_example_common 0)
target_include_directories(released_example_common PUBLIC ${released})
target_link_libraries(released_example_common PUBLIC tfckpt::tfckpt PRIVATE ZLIB::ZLIB)

# Builds bin/released_example_<name> from <name>.cc or <name>.cu. The rest are its libraries.
function(tfckpt_released_example file)
  get_filename_component(name ${file} NAME_WE)
  add_executable(released_example_${name} ${released}/${file})
  tfckpt_compile_quickly(released_example_${name} 0)
  target_link_libraries(released_example_${name} PRIVATE released_example_common ${ARGN})
endfunction()

# The same for one that is slow to compile. Only a test with the label `full` builds it.
function(tfckpt_slow_released_example file)
  tfckpt_released_example(${file} ${ARGN})
  get_filename_component(name ${file} NAME_WE)
  set(target released_example_${name})
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_test(NAME ${target}
           COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --config $<CONFIG> --target ${target})
  set_tests_properties(${target} PROPERTIES LABELS full RUN_SERIAL ON)
endfunction()

tfckpt_test(released_examples SOURCES released_examples_test.cc)
target_compile_definitions(released_examples_test PRIVATE
  TFCKPT_PROGRAMS="$<TARGET_FILE_DIR:released_example_minimal>")

foreach(name minimal fashion_mnist monitored partial_restore)
  tfckpt_released_example(${name}.cc)
  add_dependencies(released_examples_test released_example_${name})
endforeach()
if(TFCKPT_HAVE_EIGEN)
  tfckpt_released_example(eigen.cc Eigen3::Eigen)
  add_dependencies(released_examples_test released_example_eigen)
  target_compile_definitions(released_examples_test PRIVATE TFCKPT_HAVE_EIGEN)
endif()
if(TFCKPT_HAVE_MPI)
  tfckpt_released_example(mpi.cc tfckpt::mpi)
endif()
if(TFCKPT_HAVE_TORCH)
  tfckpt_slow_released_example(libtorch.cc ${TORCH_LIBRARIES})
endif()
if(TFCKPT_HAVE_NVCC)
  tfckpt_slow_released_example(cuda.cu tfckpt::cuda)
  target_compile_features(released_example_cuda PRIVATE cuda_std_17)
endif()
