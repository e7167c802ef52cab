# tfckpt_example(<name> SOURCES <file>... [LIBRARIES <target>...])
#
# Builds bin/example_<name>.
function(tfckpt_example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(example_${name} ${arg_SOURCES})
  tfckpt_own_code(example_${name})
  tfckpt_utf8_program(example_${name})
  target_link_libraries(example_${name} PRIVATE tfckpt::tfckpt ${arg_LIBRARIES})
endfunction()

# The data, the network and the command line that several examples share.
add_library(tfckpt_example_common STATIC common/dataset.cc common/flags.cc common/network.cc)
tfckpt_own_code(tfckpt_example_common)
target_include_directories(tfckpt_example_common PUBLIC .)
target_link_libraries(tfckpt_example_common PUBLIC tfckpt::tfckpt PRIVATE ZLIB::ZLIB)
# Training is too slow without optimisation, even in a debug build.
if(NOT MSVC)
  target_compile_options(tfckpt_example_common PRIVATE -O3 -fno-math-errno)
endif()

tfckpt_example(minimal SOURCES minimal.cc)
tfckpt_example(fashion_mnist SOURCES fashion_mnist.cc LIBRARIES tfckpt_example_common)
tfckpt_example(monitored SOURCES monitored.cc LIBRARIES tfckpt_example_common)
tfckpt_example(partial_restore SOURCES partial_restore.cc LIBRARIES tfckpt_example_common)

if(TFCKPT_WITH_C)
  enable_language(C)
  add_executable(example_pure_c pure_c.c)
  tfckpt_own_code(example_pure_c)
  tfckpt_utf8_program(example_pure_c)
  target_link_libraries(example_pure_c PRIVATE tfckpt::c)
  # It links as C too, but a sanitized library needs the sanitizer's runtime for C++.
  set_target_properties(example_pure_c PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX UNITY_BUILD OFF)
endif()
if(TFCKPT_HAVE_CLOUD)
  target_link_libraries(example_fashion_mnist PRIVATE tfckpt::cloud)
endif()
if(TFCKPT_HAVE_EIGEN)
  tfckpt_example(eigen SOURCES eigen.cc LIBRARIES tfckpt_example_common Eigen3::Eigen)
endif()
if(TFCKPT_HAVE_TORCH)
  tfckpt_example(libtorch SOURCES libtorch.cc LIBRARIES tfckpt_example_common ${TORCH_LIBRARIES})
  tfckpt_compile_quickly(example_libtorch 0)  # The work is done inside libtorch.
  tfckpt_example(hugging_face SOURCES hugging_face.cc
    LIBRARIES tfckpt_example_common ${TORCH_LIBRARIES})
  tfckpt_compile_quickly(example_hugging_face 0)
endif()
if(TFCKPT_HAVE_NVCC)
  tfckpt_example(cuda SOURCES cuda.cu LIBRARIES tfckpt_example_common tfckpt::cuda)
  target_compile_features(example_cuda PRIVATE cuda_std_17)
endif()
if(TFCKPT_HAVE_MPI)
  tfckpt_example(mpi SOURCES mpi.cc LIBRARIES tfckpt::mpi tfckpt_example_common)
  if(TFCKPT_HAVE_CLOUD)
    target_link_libraries(example_mpi PRIVATE tfckpt::cloud)  # So that --dir may be a URL.
  endif()
endif()
