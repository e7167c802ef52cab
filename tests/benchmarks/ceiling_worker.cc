// Plain loops that move and checksum a workload's bytes as one block, with no format.
// A cold restore is tried in two ways, and the faster counts as the ceiling.

#include <algorithm>
#include <atomic>
#include <memory>

#include "base/buffer.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "os/process.h"
#include "worker.h"

namespace {

using tfckpt::internal::Buffer;
using tfckpt::internal::crc32c_extend;
using tfckpt::internal::streaming_copy;

constexpr size_t kChunk = size_t{4} << 20;
constexpr size_t kStep = size_t{256} << 10;
constexpr size_t kPage = 4096;

enum class Way {
  kCached,  // Through the page cache.
  kDirect,  // Direct I/O on the model's own memory.
  kStaged,  // Direct I/O on a huge-page buffer for each thread.
};

class Ceiling {
 public:
  explicit Ceiling(size_t bytes)
      : size_((bytes + kPage - 1) / kPage * kPage),
        model_(static_cast<uint8_t*>(std::aligned_alloc(kPage, size_)), std::free),
        crcs_((size_ + kChunk - 1) / kChunk) {
    contents_.add(model_.get(), size_);
    for (int i = 0; i < in_flight_; ++i) stages_.push_back(Buffer::allocate(kChunk).value());
  }

  double save(const std::string& directory) {
    return bench::seconds_of([&] {
      const int fd = open_data(directory, O_WRONLY | O_CREAT | O_EXCL, Way::kStaged);
      posix_fallocate(fd, 0, static_cast<off_t>(size_));
      for_each_chunk(in_flight_, [&](size_t thread, size_t offset, size_t size) {
        uint8_t* const bytes = stages_[thread].data();
        uint32_t crc = 0;
        for_each_step(size, [&](size_t at, size_t step) {
          std::memcpy(bytes + at, model_.get() + offset + at, step);
          if (checksums_) crc = crc32c_extend(crc, bytes + at, step);
        });
        crcs_[offset / kChunk] = crc;
        check_count(pwrite(fd, bytes, size, static_cast<off_t>(offset)), size);
      });
      bench::require(fsync(fd) == 0 && close(fd) == 0, "cannot sync");
      bench::sync_path(directory);
    });
  }

  double restore(const std::string& directory, Way way) {
    return bench::time_restore(contents_, [&] {
      const int fd = open_data(directory, O_RDONLY, way);
      const int threads = way == Way::kCached ? cores_ : in_flight_;
      for_each_chunk(threads, [&](size_t thread, size_t offset, size_t size) {
        uint8_t* const to = model_.get() + offset;
        uint8_t* const bytes = way == Way::kStaged ? stages_[thread].data() : to;
        const auto load = [&](size_t at, size_t count) {
          check_count(pread(fd, bytes + at, count, static_cast<off_t>(offset + at)), count);
        };
        if (way != Way::kCached) load(0, size);
        uint32_t crc = 0;
        for_each_step(size, [&](size_t at, size_t step) {
          if (way == Way::kCached) load(at, step);
          if (checksums_) crc = crc32c_extend(crc, bytes + at, step);
          if (way == Way::kStaged) streaming_copy(to + at, bytes + at, step);
        });
        bench::require(crc == crcs_[offset / kChunk], "wrong checksum");
      });
      close(fd);
    });
  }

  // For a format that has none.
  double drop_checksums() {
    checksums_ = false;
    return 0;
  }

  // One parallel streaming copy into huge pages that are reused.
  double copy() {
    bench::require_ok(copy_.grow_to(size_));
    return bench::seconds_of([&] {
      for_each_chunk(cores_, [&](size_t, size_t offset, size_t size) {
        streaming_copy(copy_.data() + offset, model_.get() + offset, size);
      });
    });
  }

 private:
  static void check_count(ssize_t count, size_t size) {
    bench::require(count == static_cast<ssize_t>(size), "a transfer failed");
  }

  // A file system without direct I/O gets the ordinary kind.
  static int open_data(const std::string& directory, int flags, Way way) {
    const int fd = open((directory + "/data").c_str(), flags, 0666);
    bench::require(fd >= 0, "cannot open the data in " + directory);
    if (way != Way::kCached) fcntl(fd, F_SETFL, O_DIRECT);
    return fd;
  }

  template <typename Work>
  static void for_each_step(size_t size, const Work& work) {
    for (size_t at = 0; at < size; at += kStep) work(at, std::min(kStep, size - at));
  }

  template <typename Work>
  void for_each_chunk(int threads, const Work& work) {
    std::atomic<size_t> next{0};
    bench::on_threads(threads, [&](size_t thread) {
      for (size_t offset = 0; (offset = next.fetch_add(kChunk)) < size_;) {
        work(thread, offset, std::min(kChunk, size_ - offset));
      }
    });
  }

  const int cores_ = tfckpt::os::usable_cores();
  const int in_flight_ = std::max(8, cores_);
  const size_t size_;
  const std::unique_ptr<uint8_t, void (*)(void*)> model_;
  bench::Contents contents_;
  std::vector<uint32_t> crcs_;
  std::vector<Buffer> stages_;
  Buffer copy_;
  bool checksums_ = true;
};

}  // namespace

int main(int argc, char** argv) {
  size_t bytes = 0;
  for (const bench::Spec& spec : bench::read_workload(argc, argv)) bytes += 4 * spec.elements;
  Ceiling ceiling(bytes);
  return bench::serve({
      {"save", [&](auto& path) { return ceiling.save(path); }},
      {"restore", [&](auto& path) { return ceiling.restore(path, Way::kCached); }},
      {"restore-direct", [&](auto& path) { return ceiling.restore(path, Way::kDirect); }},
      {"restore-staged", [&](auto& path) { return ceiling.restore(path, Way::kStaged); }},
      {"no-checksums", [&](auto&) { return ceiling.drop_checksums(); }},
      {"stall", [&](auto&) { return ceiling.copy(); }},
  });
}
