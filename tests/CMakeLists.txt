tfckpt_require(GTest GTest::gmock "libgtest-dev libgmock-dev"
  "Or leave out the tests with -DTFCKPT_BUILD_TESTS=OFF.")

add_library(tfckpt_test_support STATIC
  support/simulated_bucket.cc
  support/simulated_disk.cc
  support/simulated_file_system.cc
  support/simulated_machine.cc
  support/testing.cc
  support/thread_group.cc
)
if(WIN32)
  target_sources(tfckpt_test_support PRIVATE support/windows.cc)
else()
  target_sources(tfckpt_test_support PRIVATE support/posix.cc)
endif()
tfckpt_own_code(tfckpt_test_support)
tfckpt_compile_quickly(tfckpt_test_support 1)
target_include_directories(tfckpt_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tfckpt_test_support PRIVATE
  TFCKPT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(tfckpt_test_support PUBLIC
  tfckpt::tfckpt absl::flat_hash_map absl::flat_hash_set absl::function_ref GTest::gmock)

# Each builds the tests that have one label.
add_custom_target(tests_library)
add_custom_target(tests_core)
add_custom_target(tests_threads)

# tfckpt_test(<name> [EXTRA] SOURCES <file>... [LIBRARIES <target>...] [LABELS <label>...])
#
# Builds <name>_test and runs it as one CTest test. The label `core` also runs it
# under ASan and UBSan, `threads` under TSan, and `full` only with `scripts/test --full`.
# EXTRA says that it needs the command or an optional library. The other `core` tests are also
# labelled `library`, and are what plain `scripts/test` runs.
function(tfckpt_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg EXTRA "" "SOURCES;LIBRARIES;LABELS")
  add_executable(${name}_test ${arg_SOURCES})
  tfckpt_own_code(${name}_test)
  target_link_libraries(${name}_test PRIVATE tfckpt_test_support GTest::gmock_main ${arg_LIBRARIES})
  # Optimising test code takes far longer than it saves. The library keeps the build's level.
  tfckpt_compile_quickly(${name}_test 0)
  if("core" IN_LIST arg_LABELS AND NOT arg_EXTRA)
    list(APPEND arg_LABELS library)
  endif()
  foreach(label library core threads)
    if(label IN_LIST arg_LABELS AND NOT "full" IN_LIST arg_LABELS)
      add_dependencies(tests_${label} ${name}_test)
    endif()
  endforeach()
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}")
endfunction()

# For what compiles every header: the libraries that the adapters need, and the adapters
# whose library is not there.
set(TFCKPT_ADAPTER_LIBRARIES "")
set(TFCKPT_ABSENT_ADAPTERS "")
macro(tfckpt_adapter name found)
  if(${found})
    list(APPEND TFCKPT_ADAPTER_LIBRARIES ${ARGN})
  else()
    list(APPEND TFCKPT_ABSENT_ADAPTERS ${name})
  endif()
endmacro()
tfckpt_adapter(cloud TFCKPT_HAVE_CLOUD tfckpt::cloud)
tfckpt_adapter(cuda TFCKPT_HAVE_CUDA tfckpt::cuda)
tfckpt_adapter(dlpack TFCKPT_HAVE_DLPACK dlpack::dlpack)
tfckpt_adapter(eigen TFCKPT_HAVE_EIGEN Eigen3::Eigen)
tfckpt_adapter(mpi TFCKPT_HAVE_MPI tfckpt::mpi)
tfckpt_adapter(torch TFCKPT_HAVE_TORCH ${TORCH_LIBRARIES})

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(suite ${suite} DIRECTORY)
  add_subdirectory(${suite})
endforeach()
