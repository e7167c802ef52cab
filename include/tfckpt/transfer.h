// How bytes move between memory and files, and what that cost.

#ifndef TFCKPT_TRANSFER_H_
#define TFCKPT_TRANSFER_H_

#include <chrono>
#include <cstdint>
#include <functional>

namespace tfckpt {

// The threads and the kind of I/O that a save or restore may use.
struct TransferOptions {
  // The most threads that work at once. 0 chooses from the cores that the
  // process may use.
  int max_threads = 0;

  // Bypass the page cache where that is faster and the file system allows it.
  bool direct_io = true;

  // Called as a transfer advances, the last time with done == total. It may be
  // called from any thread, but never from two at once.
  std::function<void(uint64_t done_bytes, uint64_t total_bytes)> progress;
};

// The figures of one save or restore.
struct TransferStats {
  // Of all the tensors.
  uint64_t bytes = 0;
  // Less than `bytes` where frozen or incremental variables were shared; 0 for a restore.
  uint64_t bytes_written = 0;
  // How long the calling thread was held.
  std::chrono::duration<double> stall{0};
  // From the call until the work was done.
  std::chrono::duration<double> elapsed{0};
};

}  // namespace tfckpt

#endif  // TFCKPT_TRANSFER_H_
