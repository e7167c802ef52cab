# Code in cpu/ that is for one processor compiles to nothing on the others.
tfckpt_sources(
  cpu/cast_arm.cc
  cpu/cast_kernels.cc
  cpu/cast_x86.cc
  cpu/crc32c_arm.cc
  cpu/crc32c_kernels.cc
  cpu/crc32c_x86.cc
  cpu/hash128.cc
  cpu/hash128_avx2.cc
  cpu/nan_kernels.cc
  signals.cc
)
set_source_files_properties(cpu/hash128_avx2.cc TARGET_DIRECTORY tfckpt PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

# Each kind of system implements the same headers in a folder of its own.
if(WIN32)
  tfckpt_sources(
    windows/environment.cc
    windows/file.cc
    windows/file_access.cc
    windows/file_system.cc
    windows/handles.cc
    windows/lock.cc
    windows/memory.cc
    windows/names.cc
    windows/owning_process.cc
    windows/paths.cc
    windows/process.cc
    windows/signal_handlers.cc
    windows/terminal.cc
    windows/win32.cc
  )
  return()
elseif(NOT UNIX)
  message(FATAL_ERROR "tfckpt: src/os has no implementation for ${CMAKE_SYSTEM_NAME}")
endif()
tfckpt_sources(
  posix/cgroup.cc
  posix/descriptor.cc
  posix/environment.cc
  posix/file.cc
  posix/file_access.cc
  posix/file_system.cc
  posix/lock.cc
  posix/memory.cc
  posix/mount.cc
  posix/paths.cc
  posix/process.cc
  posix/signal_handlers.cc
  posix/terminal.cc
)
