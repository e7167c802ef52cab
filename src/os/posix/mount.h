// What kind of mount a file is on, for the few kinds that need care.

#ifndef TFCKPT_OS_POSIX_MOUNT_H_
#define TFCKPT_OS_POSIX_MOUNT_H_

#include <string>

namespace tfckpt::os {

// Whether a program serves the mount, through FUSE, as for rclone, gcsfuse, s3fs and Mountpoint.
// False if that cannot be told.
bool is_on_fuse(const std::string& path);
bool is_on_fuse(int fd);

// On macOS, true of any FUSE mount.
bool is_on_rclone(const std::string& path);

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_POSIX_MOUNT_H_
