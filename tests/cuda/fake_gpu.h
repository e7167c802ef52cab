// A GPU that is as lazy as CUDA allows: queued work runs only when something waits for it.
// So a copy that lacks an ordering sees stale values every time, not once in a while.

#ifndef TFCKPT_TESTS_CUDA_FAKE_GPU_H_
#define TFCKPT_TESTS_CUDA_FAKE_GPU_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "cuda/runtime.h"

namespace tfckpt::test {

// Device addresses fault on the host. A copy from or to memory that is not pinned, a call on
// the wrong device and a leak all fail the test.
class FakeGpu final : public internal::CudaRuntime {
 public:
  // The one that has the memory. Other threads start on device 0, as in CUDA.
  static constexpr int kDevice = 1;

  struct Counts {
    int calls = 0;
    int allocations = 0;
    size_t device_bytes = 0;
    size_t pinned_bytes = 0;
    // Copies and other work that has been queued but has not run.
    int queued = 0;
  };

  FakeGpu();
  ~FakeGpu() override;

  // The trainer's side. Its memory is not counted.
  CUstream_st* new_stream();
  float* new_floats(size_t count);
  void queue_store(CUstream_st* stream, float* device, std::vector<float> values);
  // Runs what `stream` has been given, and nothing else that it does not wait for.
  std::vector<float> load(CUstream_st* stream, const float* device, size_t count);

  Counts counts() const;
  void limit(Place place, size_t bytes);
  void set_capturing(bool capturing);
  // Makes the call that comes after `calls` others fail; returns whether the last such order
  // was still unused.
  bool fail_after(int calls);

  absl::StatusOr<int> current_device() override;
  absl::Status set_device(int device) override;
  absl::Status check_address(const void* address, int device) override;
  absl::StatusOr<bool> is_capturing(CUstream_st* stream) override;
  absl::StatusOr<Memory> allocate(Place place, size_t size) override;
  absl::StatusOr<Stream> create_stream() override;
  absl::StatusOr<Event> create_event() override;
  absl::Status copy(CUstream_st* stream, void* to, const void* from, size_t size) override;
  absl::Status record(CUstream_st* stream, CUevent_st* event) override;
  absl::Status wait(CUstream_st* stream, CUevent_st* event) override;
  absl::Status synchronize(CUevent_st* event) override;

 private:
  struct Queue {
    std::deque<std::function<void()>> work;
    size_t done = 0;
  };
  // A place in a queue.
  struct Point {
    Queue* queue = nullptr;
    size_t position = 0;
  };

  static Queue& queue_of(CUstream_st* stream) { return *reinterpret_cast<Queue*>(stream); }
  static Point& point_of(CUevent_st* event) { return *reinterpret_cast<Point*>(event); }
  static Point end_of(Queue& queue) { return {&queue, queue.done + queue.work.size()}; }
  static void run_to(Point point);

  absl::Status begin_call(bool needs_device = true);
  uint8_t* new_block(Place place, size_t size);
  // Where the bytes really are; null unless one block has them all.
  uint8_t* resolve(const void* address, size_t size);

  mutable std::mutex mutex_;
  Counts counts_;
  std::map<Place, size_t> limits_;
  bool capturing_ = false;
  int fail_after_ = -1;
  std::map<std::thread::id, int> devices_;
  std::map<uintptr_t, std::vector<uint8_t>> blocks_;
  std::list<Queue> queues_;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_CUDA_FAKE_GPU_H_
