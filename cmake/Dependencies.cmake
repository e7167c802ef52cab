# Finds what the build needs. Targets that a parent project has already defined are used as
# they are, since a program must hold only one Abseil.

function(tfckpt_missing name debian_packages)
  message(FATAL_ERROR
    "tfckpt needs ${name}, which was not found. On Debian or Ubuntu:\n"
    "    apt-get install ${debian_packages}\n"
    "Elsewhere, install it and add its prefix to CMAKE_PREFIX_PATH. " ${ARGN})
endfunction()

# tfckpt_require(<package> <target> <Debian packages> [<more advice>])
macro(tfckpt_require package target debian_packages)
  if(NOT TARGET ${target})
    find_package(${package} QUIET)
  endif()
  if(NOT TARGET ${target})
    tfckpt_missing(${package} "${debian_packages}" ${ARGN})
  endif()
endmacro()

include(${CMAKE_CURRENT_LIST_DIR}/PlainLibraries.cmake)

find_package(Threads REQUIRED)
tfckpt_require(Iconv Iconv::Iconv libc6-dev)
tfckpt_require(utf8proc utf8proc::utf8proc libutf8proc-dev)
tfckpt_require(absl absl::statusor libabsl-dev)
tfckpt_require(Snappy Snappy::snappy libsnappy-dev)
tfckpt_require(ZLIB ZLIB::ZLIB zlib1g-dev)
tfckpt_require(libzip libzip::zip libzip-dev)
tfckpt_require(nlohmann_json nlohmann_json::nlohmann_json nlohmann-json3-dev)

# The header holds all the code, so there is nothing to link.
find_path(xxHash_INCLUDE_DIR xxhash.h)
mark_as_advanced(xxHash_INCLUDE_DIR)
if(NOT xxHash_INCLUDE_DIR)
  tfckpt_missing(xxHash libxxhash-dev)
endif()

# The optional ones. Each sets TFCKPT_HAVE_<NAME>.
set(tfckpt_found "")
macro(tfckpt_optional name wanted package)
  set(TFCKPT_HAVE_${name} OFF)
  if(${wanted})
    find_package(${package} QUIET ${ARGN})
    if(${package}_FOUND)
      set(TFCKPT_HAVE_${name} ON)
      list(APPEND tfckpt_found ${package})
    endif()
  endif()
endmacro()

if(EXISTS ${PROJECT_SOURCE_DIR}/src/cuda/CMakeLists.txt)
  tfckpt_optional(CUDA TFCKPT_WITH_CUDA CUDAToolkit)
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/src/mpi/CMakeLists.txt)
  set(MPI_CXX_SKIP_MPICXX ON)
  tfckpt_optional(MPI TFCKPT_WITH_MPI MPI COMPONENTS CXX)
endif()

# An older libcurl lets a broken TLS connection raise SIGPIPE, which would end the program.
tfckpt_optional(CURL TFCKPT_WITH_CLOUD CURL 7.87)
tfckpt_optional(CRYPTO TFCKPT_HAVE_CURL OpenSSL 1.1.1 COMPONENTS Crypto)
tfckpt_optional(CLOUD TFCKPT_HAVE_CRYPTO pugixml 1.11 CONFIG)
if(TFCKPT_WITH_CLOUD AND NOT TFCKPT_HAVE_CLOUD)
  message(STATUS "tfckpt: leaving out tfckpt::cloud, and so s3:// and gs://. On Debian or Ubuntu "
                 "it needs libcurl4-openssl-dev (7.87), libssl-dev and libpugixml-dev")
endif()

# The adapters are headers, so only examples and tests need these.
if(TFCKPT_BUILD_EXAMPLES OR TFCKPT_BUILD_TESTS)
  tfckpt_optional(EIGEN ON Eigen3 CONFIG)
  tfckpt_optional(DLPACK ON dlpack CONFIG)
  tfckpt_optional(TORCH TFCKPT_WITH_TORCH Torch CONFIG)

  # Their kernels need nvcc too, which may refuse this C++ compiler. tfckpt::cuda does not.
  if(TFCKPT_HAVE_CUDA)
    include(CheckLanguage)
    check_language(CUDA)
    if(CMAKE_CUDA_COMPILER)
      enable_language(CUDA)
      set(TFCKPT_HAVE_NVCC ON)
    endif()
  endif()
endif()

if(tfckpt_found)
  list(JOIN tfckpt_found ", " tfckpt_found)
  message(STATUS "tfckpt: also building with ${tfckpt_found}")
endif()
