// Makes the real system calls misbehave. The linker's --wrap sends the library's calls here.

#ifndef TFCKPT_TESTS_FAULTS_SYSTEM_CALLS_H_
#define TFCKPT_TESTS_FAULTS_SYSTEM_CALLS_H_

#include <cstdint>

namespace tfckpt::test {

enum class Misbehaviour {
  kNone,
  // Every other call fails with EINTR, and the reads and writes between are short.
  kInterrupt,
  // There are no locks, links, direct I/O, reservations or directory syncs.
  kLackFeatures,
  // The same, said with the number 524, as Lustre and Cray's DVS may.
  kLackFeaturesAsTheKernelSaysIt,
  // Every reservation is interrupted, as a long one is by a profiler's timer.
  kInterruptReservations,
  // Every other open and read finds a stale NFS handle.
  kStaleHandles,
  // Renames fail with EMFILE, as that of a folder does on gcsfuse.
  kRefuseRenames,
  // Only flock() locks, as on a Mac's SMB mounts.
  kRefuseRangeLocks,
  // F_FULLFSYNC fails with EIO. Only the build of tests/platforms/test_macos.py has that call.
  kFailFullSyncs,
  // Syncs do nothing, for tests that need many saves and no power cut.
  kSkipSyncs,
};

// In force while it lives, on every thread.
class MisbehavingSystem {
 public:
  explicit MisbehavingSystem(Misbehaviour how);
  MisbehavingSystem(const MisbehavingSystem&) = delete;
  MisbehavingSystem& operator=(const MisbehavingSystem&) = delete;
  ~MisbehavingSystem();

  // How many calls it has failed or cut short.
  int64_t mishaps() const;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_SYSTEM_CALLS_H_
