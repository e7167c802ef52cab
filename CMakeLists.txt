cmake_minimum_required(VERSION 3.22)

file(STRINGS include/tfckpt/version.h tfckpt_version REGEX "TFCKPT_VERSION_STRING")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" tfckpt_version "${tfckpt_version}")
project(tfckpt VERSION ${tfckpt_version} LANGUAGES CXX
        DESCRIPTION "TensorFlow checkpoints for C++ training loops")

option(TFCKPT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_BUILD_CLI "Build the tfckpt command" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_WITH_C "Build tfckpt::c, the shared library with the C API" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_WITH_CLOUD "Build tfckpt::cloud if its libraries are found" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_WITH_CUDA "Build tfckpt::cuda if the CUDA toolkit is found" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_WITH_MPI "Build tfckpt::mpi if MPI is found" ${PROJECT_IS_TOP_LEVEL})
option(TFCKPT_WITH_TORCH "Build the libtorch example and tests if libtorch is found" ON)
option(TFCKPT_STRICT "Compile tfckpt's own code with warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_SHARED_LIBS "Build shared libraries" OFF)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# Parsing Abseil once a folder, not once a file, saves most of the build's time.
# This is a plain variable, so a parent project does not see it.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Install.cmake)
include(cmake/StringAbi.cmake)

set(tfckpt_generated_include ${PROJECT_BINARY_DIR}/include)
tfckpt_record_string_abi(${tfckpt_generated_include}/tfckpt/internal/library_abi.h)

add_library(tfckpt)
add_library(tfckpt::tfckpt ALIAS tfckpt)
tfckpt_public_library(tfckpt)
set_target_properties(tfckpt PROPERTIES UNITY_BUILD_MODE GROUP DEFINE_SYMBOL TFCKPT_BUILDING_CORE)
target_include_directories(tfckpt PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${tfckpt_generated_include}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tfckpt
  PUBLIC absl::status absl::statusor absl::span absl::inlined_vector absl::strings absl::str_format
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::cleanup absl::cord absl::int128
          Snappy::snappy Threads::Threads ${CMAKE_DL_LIBS} Iconv::Iconv utf8proc::utf8proc
          libzip::zip ZLIB::ZLIB  # A static libzip needs zlib after it.
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_include_directories(tfckpt SYSTEM PRIVATE ${xxHash_INCLUDE_DIR})

foreach(folder os base tensor io format checkpoint locate publish store saver inspect summary train)
  add_subdirectory(src/${folder})
endforeach()

# For the command and tfckpt::c, which call functions that a shared library hides.
if(BUILD_SHARED_LIBS)
  add_library(tfckpt_internal STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:tfckpt>)
  set_target_properties(tfckpt_internal PROPERTIES LINKER_LANGUAGE CXX)
  get_target_property(tfckpt_libraries tfckpt LINK_LIBRARIES)
  target_link_libraries(tfckpt_internal INTERFACE ${tfckpt_libraries})
else()
  add_library(tfckpt_internal INTERFACE)
  target_link_libraries(tfckpt_internal INTERFACE tfckpt)
endif()
target_include_directories(tfckpt_internal INTERFACE include src)

if(TFCKPT_HAVE_CLOUD)
  add_subdirectory(src/cloud)
endif()
if(TFCKPT_WITH_C)
  add_subdirectory(src/c)
endif()
if(TFCKPT_HAVE_CUDA)
  add_subdirectory(src/cuda)
endif()
if(TFCKPT_HAVE_MPI)
  add_subdirectory(src/mpi)
endif()
if(TFCKPT_BUILD_CLI)
  add_subdirectory(src/cli)
endif()
if(TFCKPT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TFCKPT_BUILD_TESTS AND BUILD_SHARED_LIBS)
  message(STATUS "tfckpt: leaving out the tests, which call functions that a shared build hides")
elseif(TFCKPT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(TFCKPT_INSTALL)
  tfckpt_install_package()
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packaging.cmake)
  endif()
endif()

# python/pyproject.toml asks for these. They are plain copies, since a wheel cannot hold the links
# that a versioned library comes with.
if(TFCKPT_BUILD_WHEEL)
  install(PROGRAMS $<TARGET_FILE:tfckpt_c> DESTINATION tfckpt/native
          RENAME libtfckpt_c${CMAKE_SHARED_LIBRARY_SUFFIX})
  install(PROGRAMS $<TARGET_FILE:tfckpt_cli> DESTINATION tfckpt/native)
  if(WIN32)  # It has no folder of libraries for all programs.
    install(FILES $<TARGET_RUNTIME_DLLS:tfckpt_c> DESTINATION tfckpt/native)
  endif()
endif()
