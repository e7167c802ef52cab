if(WIN32)
  tfckpt_test(os
    SOURCES windows_files_test.cc windows_paths_test.cc windows_process_test.cc
            ../../src/os/windows/command.cc
    LABELS core threads)
  return()
endif()
tfckpt_test(os SOURCES cgroup_test.cc posix_test.cc LABELS core threads)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(os_test PRIVATE sharing_test.cc)
endif()
