#include "io/chunks.h"

#include <algorithm>

#include "base/parallel.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kLargestChunk = size_t{6} << 20;
constexpr size_t kAllChunksBytes = size_t{48} << 20;
constexpr int kFewestRequests = 8;

}  // namespace

size_t chunk_bytes(size_t preferred_bytes) {
  return round_up(std::clamp(preferred_bytes, kChunkBytes, kLargestChunk), kStepBytes);
}

int disk_threads(int max_threads, size_t chunk) {
  const int wanted = std::max(compute_threads(max_threads), kFewestRequests);
  const auto affordable = static_cast<int>(kAllChunksBytes / chunk);
  return std::min({wanted, affordable, max_threads > 0 ? max_threads : wanted});
}

void Progress::advance(uint64_t bytes) {
  if (!report_) return;
  const os::MutexLock lock(mutex_);
  done_ += bytes;
  if (bytes != 0 && done_ < total_) report_(done_, total_);
}

void Progress::finish() {
  if (report_) report_(total_, total_);
}

}  // namespace tfckpt::internal
