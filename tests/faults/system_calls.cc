#include "faults/system_calls.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstddef>

extern "C" {
int __real_open(const char* path, int flags, ...);
int __real_fcntl(int fd, int command, ...);
ssize_t __real_pread(int fd, void* out, size_t size, off_t offset);
ssize_t __real_pwrite(int fd, const void* data, size_t size, off_t offset);
int __real_fsync(int fd);
int __real_fallocate(int fd, int mode, off_t offset, off_t size);
int __real_rename(const char* from, const char* to);
int __real_linkat(int from_folder, const char* from, int to_folder, const char* to, int flags);
}

namespace tfckpt::test {
namespace {

std::atomic<Misbehaviour> misbehaviour{Misbehaviour::kNone};
std::atomic<int64_t> mishap_count{0};

bool fail_with(int error) {
  ++mishap_count;
  errno = error;
  return true;
}

bool interrupted() {
  thread_local bool due = false;
  return misbehaviour == Misbehaviour::kInterrupt && (due = !due) && fail_with(EINTR);
}

bool fails(Misbehaviour how, int error) { return misbehaviour == how && fail_with(error); }

bool lacking(int error) {
  return fails(Misbehaviour::kLackFeatures, error) ||
         fails(Misbehaviour::kLackFeaturesAsTheKernelSaysIt, 524);
}

bool stale() {
  thread_local bool due = false;
  return (due = !due) && fails(Misbehaviour::kStaleHandles, ESTALE);
}

size_t shortened(int fd, size_t size) {
  if (misbehaviour != Misbehaviour::kInterrupt) return size;
  const size_t unit = (__real_fcntl(fd, F_GETFL) & O_DIRECT) != 0 ? 4096 : 1;
  return size < 2 * unit ? size : size / 2 / unit * unit;
}

}  // namespace

MisbehavingSystem::MisbehavingSystem(Misbehaviour how) {
  mishap_count = 0;
  misbehaviour = how;
}

MisbehavingSystem::~MisbehavingSystem() { misbehaviour = Misbehaviour::kNone; }

int64_t MisbehavingSystem::mishaps() const { return mishap_count; }

extern "C" {

int __wrap_open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (interrupted() || ((flags & O_DIRECT) != 0 && lacking(EINVAL))) return -1;
  if ((flags & O_CREAT) == 0 && stale()) return -1;
  return __real_open(path, flags, mode);
}

int __wrap_fcntl(int fd, int command, ...) {
  // As in the C library, any third argument is passed on as a pointer.
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  if (command == F_OFD_SETLK && (interrupted() || lacking(ENOLCK))) return -1;
  const bool locks_range = command == F_OFD_SETLK || command == F_OFD_GETLK;
  if (locks_range && fails(Misbehaviour::kRefuseRangeLocks, ENOTSUP)) return -1;
#ifdef F_FULLFSYNC
  if (command == F_FULLFSYNC && fails(Misbehaviour::kFailFullSyncs, EIO)) return -1;
#endif
  return __real_fcntl(fd, command, argument);
}

ssize_t __wrap_pread(int fd, void* out, size_t size, off_t offset) {
  return interrupted() || stale() ? -1 : __real_pread(fd, out, shortened(fd, size), offset);
}

ssize_t __wrap_pwrite(int fd, const void* data, size_t size, off_t offset) {
  return interrupted() ? -1 : __real_pwrite(fd, data, shortened(fd, size), offset);
}

int __wrap_fsync(int fd) {
  if (misbehaviour == Misbehaviour::kSkipSyncs) return 0;
  struct stat status {};
  const bool is_directory = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
  return interrupted() || (is_directory && lacking(EINVAL)) ? -1 : __real_fsync(fd);
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size) {
  if (fails(Misbehaviour::kInterruptReservations, EINTR)) return -1;
  return interrupted() || lacking(EOPNOTSUPP) ? -1 : __real_fallocate(fd, mode, offset, size);
}

int __wrap_rename(const char* from, const char* to) {
  if (fails(Misbehaviour::kRefuseRenames, EMFILE)) return -1;
  return interrupted() ? -1 : __real_rename(from, to);
}

int __wrap_linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  if (interrupted() || lacking(EPERM)) return -1;
  return __real_linkat(from_folder, from, to_folder, to, flags);
}

}  // extern "C"

}  // namespace tfckpt::test
