tfckpt_room(
  files.cc
  posix.cc
  posix_file.cc
  posix_file_system.cc
  posix_lock.cc
)
