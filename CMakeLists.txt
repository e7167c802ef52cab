cmake_minimum_required(VERSION 3.22)

file(STRINGS include/tfckpt/version.h tfckpt_version REGEX "TFCKPT_VERSION_STRING")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" tfckpt_version "${tfckpt_version}")
project(tfckpt VERSION ${tfckpt_version} LANGUAGES CXX
        DESCRIPTION "TensorFlow checkpoints for C++ training loops")

option(TFCKPT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_BUILD_CLI "Build the tfckpt command" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_STRICT "Compile tfckpt's own code with warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

add_library(tfckpt)
add_library(tfckpt::tfckpt ALIAS tfckpt)
tfckpt_own_code(tfckpt)
set_target_properties(tfckpt PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(tfckpt
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tfckpt
  PUBLIC absl::status absl::statusor absl::span absl::inlined_vector absl::strings absl::str_format
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::cleanup
          protobuf::libprotobuf Snappy::snappy ZLIB::ZLIB Threads::Threads)

include(proto/Protos.cmake)
foreach(room base tensor io format bundle store saver summary train)
  add_subdirectory(src/${room})
endforeach()

if(TFCKPT_BUILD_CLI)
  add_subdirectory(src/cli)
endif()
if(TFCKPT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TFCKPT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
