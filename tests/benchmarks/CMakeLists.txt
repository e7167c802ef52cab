# The workers that scripts/benchmark drives. It builds TensorFlow's itself.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  foreach(name ceiling tfckpt)
    add_executable(benchmark_${name} ${name}_worker.cc)
    tfckpt_own_code(benchmark_${name})
    target_include_directories(benchmark_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(benchmark_${name} PRIVATE tfckpt::tfckpt Threads::Threads)
  endforeach()
endif()
