tfckpt_test(os SOURCES cgroup_test.cc posix_test.cc LABELS core threads)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(os_test PRIVATE sharing_test.cc)
endif()
