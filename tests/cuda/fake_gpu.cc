#include "cuda/fake_gpu.h"

#include <cstring>
#include <memory>
#include <utility>

#include "gtest/gtest.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

// No host address has this bit.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 55;

}  // namespace

FakeGpu::FakeGpu() { devices_[std::this_thread::get_id()] = kDevice; }

FakeGpu::~FakeGpu() { EXPECT_EQ(counts_.device_bytes + counts_.pinned_bytes, 0U); }

CUstream_st* FakeGpu::new_stream() {
  const std::lock_guard lock(mutex_);
  return reinterpret_cast<CUstream_st*>(&queues_.emplace_back());
}

float* FakeGpu::new_floats(size_t count) {
  const std::lock_guard lock(mutex_);
  return reinterpret_cast<float*>(new_block(Place::kDevice, count * sizeof(float)));
}

void FakeGpu::queue_store(CUstream_st* stream, float* device, std::vector<float> values) {
  const std::lock_guard lock(mutex_);
  ++counts_.queued;
  queue_of(stream).work.emplace_back([this, device, values = std::move(values)] {
    const size_t size = values.size() * sizeof(float);
    std::memcpy(resolve(device, size), values.data(), size);
    --counts_.queued;
  });
}

std::vector<float> FakeGpu::load(CUstream_st* stream, const float* device, size_t count) {
  const std::lock_guard lock(mutex_);
  run_to(end_of(queue_of(stream)));
  std::vector<float> values(count);
  std::memcpy(values.data(), resolve(device, count * sizeof(float)), count * sizeof(float));
  return values;
}

FakeGpu::Counts FakeGpu::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void FakeGpu::limit(Place place, size_t bytes) {
  const std::lock_guard lock(mutex_);
  limits_[place] = bytes;
}

void FakeGpu::set_capturing(bool capturing) {
  const std::lock_guard lock(mutex_);
  capturing_ = capturing;
}

bool FakeGpu::fail_after(int calls) {
  const std::lock_guard lock(mutex_);
  return std::exchange(fail_after_, calls) >= 0;
}

absl::StatusOr<int> FakeGpu::current_device() {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call(false));
  return devices_[std::this_thread::get_id()];
}

absl::Status FakeGpu::set_device(int device) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call(false));
  EXPECT_NE(device, 0) << "this would create a context on another rank's GPU";
  devices_[std::this_thread::get_id()] = device;
  return absl::OkStatus();
}

absl::Status FakeGpu::check_address(const void* address, int device) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  const bool found = (reinterpret_cast<uintptr_t>(address) & kDeviceBit) && resolve(address, 1);
  return found && device == kDevice ? absl::OkStatus()
                                    : absl::InvalidArgumentError("not on the device");
}

absl::StatusOr<bool> FakeGpu::is_capturing(CUstream_st* /*stream*/) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  return capturing_;
}

absl::StatusOr<FakeGpu::Memory> FakeGpu::allocate(Place place, size_t size) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  ++counts_.allocations;
  size_t& used = place == Place::kDevice ? counts_.device_bytes : counts_.pinned_bytes;
  if (limits_.count(place) != 0 && used + size > limits_[place]) {
    return absl::ResourceExhaustedError("out of simulated memory");
  }
  used += size;
  return Memory(new_block(place, size), [this, &used, size](uint8_t* block) {
    const std::lock_guard freeing(mutex_);
    for (Queue& queue : queues_) run_to(end_of(queue));
    blocks_.erase(reinterpret_cast<uintptr_t>(block));
    used -= size;
  });
}

absl::StatusOr<FakeGpu::Stream> FakeGpu::create_stream() {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  return Stream(reinterpret_cast<CUstream_st*>(&queues_.emplace_back()), [](CUstream_st*) {});
}

absl::StatusOr<FakeGpu::Event> FakeGpu::create_event() {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  const auto point = std::make_shared<Point>();
  return Event(point, reinterpret_cast<CUevent_st*>(point.get()));
}

absl::Status FakeGpu::copy(CUstream_st* stream, void* to, const void* from, size_t size) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  uint8_t* const target = resolve(to, size);
  const uint8_t* const source = resolve(from, size);
  if (target == nullptr || source == nullptr) {
    ADD_FAILURE() << "a copy of " << size << " bytes leaves device and pinned memory";
    return absl::InternalError("bad copy");
  }
  ++counts_.queued;
  queue_of(stream).work.emplace_back([this, target, source, size] {
    std::memcpy(target, source, size);
    --counts_.queued;
  });
  return absl::OkStatus();
}

absl::Status FakeGpu::record(CUstream_st* stream, CUevent_st* event) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  point_of(event) = end_of(queue_of(stream));
  return absl::OkStatus();
}

absl::Status FakeGpu::wait(CUstream_st* stream, CUevent_st* event) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  queue_of(stream).work.emplace_back([point = point_of(event)] { run_to(point); });
  return absl::OkStatus();
}

absl::Status FakeGpu::synchronize(CUevent_st* event) {
  const std::lock_guard lock(mutex_);
  TFCKPT_RETURN_IF_ERROR(begin_call());
  run_to(point_of(event));
  return absl::OkStatus();
}

void FakeGpu::run_to(Point point) {
  while (point.queue != nullptr && point.queue->done < point.position) {
    point.queue->work.front()();
    point.queue->work.pop_front();
    ++point.queue->done;
  }
}

absl::Status FakeGpu::begin_call(bool needs_device) {
  ++counts_.calls;
  EXPECT_TRUE(!needs_device || devices_[std::this_thread::get_id()] == kDevice);
  if (fail_after_ >= 0 && fail_after_-- == 0) return absl::InternalError("simulated fault");
  return absl::OkStatus();
}

uint8_t* FakeGpu::new_block(Place place, size_t size) {
  std::vector<uint8_t> bytes(size, 0xee);
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(bytes.data()) | (place == Place::kDevice ? kDeviceBit : 0);
  blocks_[address] = std::move(bytes);
  return reinterpret_cast<uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

uint8_t* FakeGpu::resolve(const void* address, size_t size) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  auto block = blocks_.upper_bound(wanted);
  if (block == blocks_.begin()) return nullptr;
  --block;
  const size_t offset = wanted - block->first;
  return offset + size <= block->second.size() ? block->second.data() + offset : nullptr;
}

}  // namespace tfckpt::test
