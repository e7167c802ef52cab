# Somebody else's project, which uses an installed tfckpt.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(tfckpt 0.1 REQUIRED ${COMPONENTS})

# A shared library, to show that a static tfckpt can go into one.
add_library(trainer SHARED trainer.cc)
target_link_libraries(trainer PRIVATE tfckpt::tfckpt)

add_executable(consumer main.cc)
target_link_libraries(consumer PRIVATE trainer)

add_executable(own_types EXCLUDE_FROM_ALL own_types.cc)
target_link_libraries(own_types PRIVATE tfckpt::tfckpt)

foreach(component cuda mpi)
  if(TARGET tfckpt::${component})
    message(STATUS "have tfckpt::${component}")
    target_link_libraries(trainer PRIVATE tfckpt::${component})
  endif()
endforeach()

# A program that calls nothing in tfckpt::cloud, and gets it through a static library.
if(TARGET tfckpt::cloud)
  add_library(bucket_trainer STATIC EXCLUDE_FROM_ALL trainer.cc)
  target_link_libraries(bucket_trainer PRIVATE tfckpt::cloud)
  add_executable(with_buckets EXCLUDE_FROM_ALL main.cc)
  target_link_libraries(with_buckets PRIVATE bucket_trainer)
endif()

if(WITH_TORCH)
  find_package(Torch REQUIRED)
  add_executable(beside_torch beside_torch.cc trainer.cc)
  target_link_libraries(beside_torch PRIVATE tfckpt::tfckpt ${TORCH_LIBRARIES})
endif()

# TensorFlow's headers bring an Abseil of their own, so they get a file to themselves.
if(TENSORFLOW_DIR)
  add_library(tensorflow_side OBJECT beside_tensorflow.cc)
  target_compile_features(tensorflow_side PRIVATE cxx_std_17)
  target_compile_definitions(tensorflow_side PRIVATE NDEBUG)
  target_include_directories(tensorflow_side SYSTEM PRIVATE ${TENSORFLOW_DIR}/include)
  add_executable(beside_tensorflow trainer.cc $<TARGET_OBJECTS:tensorflow_side>)
  target_link_libraries(beside_tensorflow PRIVATE
    ${TENSORFLOW_DIR}/libtensorflow_framework.so.2 tfckpt::tfckpt)
endif()
