// Copies through libtorch's own operations, for tensors whose bytes the host cannot use as
// they are: those on a GPU, and lazily conjugated or negated ones. Not for direct use.

#ifndef TFCKPT_INTERNAL_TORCH_COPIER_H_
#define TFCKPT_INTERNAL_TORCH_COPIER_H_

#include <ATen/ATen.h>
#include <c10/core/Event.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "tfckpt/internal/cuda_driver.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// Runs `body`, and turns what libtorch throws into a status.
template <typename Body>
absl::Status catch_torch(const std::string& name, const Body& body) {
  const auto failure = [&](const char* what) {
    return absl::InternalError(absl::StrCat("variable \"", name, "\": libtorch failed: ", what));
  };
  try {
    return body();
  } catch (const c10::Error& error) {
    return failure(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return failure(error.what());
  }
}

// copy_(), with any conjugation or negation done on the tensor's own device. Between devices,
// libtorch 2.11 gets those wrong for a tensor that is not contiguous.
inline void copy_torch(const at::Tensor& to, const at::Tensor& from) {
  const at::Tensor values = from.resolve_conj().resolve_neg();
  to.copy_(to.is_conj() || to.is_neg() ? values.to(to.device()) : values);
}

class TorchCopier final : public Copier {
 public:
  // Copies wait for what the current stream of `device` has been given so far.
  TorchCopier(std::string name, at::Tensor tensor, c10::Device device)
      : name_(std::move(name)), tensor_(std::move(tensor)), device_(device), ready_(device.type()) {
    if (device_.is_cuda()) ready_.record(streams().getStream(device_));
  }

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    return in_pieces(offset, out.size(), [&](int64_t first, const at::Tensor& host, size_t at) {
      copy_range(tensor_, first, host, false);
      std::memcpy(out.data() + at, host.data_ptr(), host.nbytes());
    });
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return in_pieces(offset, in.size(), [&](int64_t first, const at::Tensor& host, size_t at) {
      std::memcpy(host.data_ptr(), in.data() + at, host.nbytes());
      copy_range(tensor_, first, host, true);
    });
  }

  size_t preferred_bytes() const override { return kPieceBytes; }

  // Queues a copy to pinned memory on the current stream, and does not wait for it.
  absl::StatusOr<std::shared_ptr<Copier>> snapshot(uint64_t& host_budget) override {
    uint64_t cost = 1;  // libtorch rounds pinned allocations up to a power of two.
    while (cost < tensor_.nbytes()) cost *= 2;
    std::shared_ptr<Copier> copier;
    if (!tensor_.is_cuda() || cost > host_budget) return copier;

    // If this fails, the library's own copy either does without or reports the fault.
    catch_torch(name_, [&] {
      const c10::InferenceMode no_autograd;
      const at::Tensor host = host_tensor(tensor_.sizes());
      host.copy_(tensor_.resolve_conj().resolve_neg(), /*non_blocking=*/true);
      copier = std::make_shared<TorchCopier>(name_, host, device_);
      host_budget -= cost;
      return absl::OkStatus();
    }).IgnoreError();
    return copier;
  }

 private:
  static constexpr size_t kPieceBytes = size_t{4} << 20;

  c10::impl::VirtualGuardImpl streams() const { return {device_.type()}; }

  // libtorch hands the few streams of its pool to everybody in turn, so the trainer may be working
  // or capturing a graph on any of them. The pool serves only where there is no CUDA driver, as
  // under ROCm. The id of a foreign stream is its address, as in
  // c10::cuda::getStreamFromExternal().
  c10::Stream side_stream() const {
    void* const own = private_cuda_stream(device_.index());
    if (own == nullptr) return streams().getStreamFromGlobalPool(device_);
    return c10::Stream(c10::Stream::UNSAFE, device_, reinterpret_cast<c10::StreamId>(own));
  }

  // Pinned ones come from a cache that libtorch keeps.
  at::Tensor host_tensor(at::IntArrayRef sizes) const {
    return at::empty(sizes, at::TensorOptions(tensor_.dtype()).pinned_memory(tensor_.is_cuda()));
  }

  // Calls visit(first element, host tensor, bytes done) for each piece of a range, with a
  // stream current that is not the trainer's.
  template <typename Visit>
  absl::Status in_pieces(uint64_t offset, size_t bytes, const Visit& visit) const {
    return catch_torch(name_, [&] {
      const c10::InferenceMode no_autograd;
      std::optional<RelaxedCudaCapture> relaxed;
      c10::OptionalStreamGuard guard;
      if (device_.is_cuda()) {
        relaxed.emplace();
        const c10::Stream side = side_stream();
        guard.reset_stream(side);
        ready_.block(side);
        if (!tensor_.is_cuda()) side.synchronize();
      }
      const size_t element = tensor_.itemsize();
      for (size_t done = 0; done < bytes; done += kPieceBytes) {
        const auto count = static_cast<int64_t>((std::min)(kPieceBytes, bytes - done) / element);
        visit(static_cast<int64_t>((offset + done) / element), host_tensor({count}), done);
      }
      // A write to a strided tensor ends in a kernel, which copy_() does not wait for.
      if (tensor_.is_cuda()) streams().getStream(device_).synchronize();
      return absl::OkStatus();
    });
  }

  // Between `flat` and as many elements of `tensor`, from `first` on in row-major order.
  static void copy_range(at::Tensor tensor, int64_t first, const at::Tensor& flat, bool write) {
    if (tensor.is_contiguous()) tensor = tensor.view({-1});
    const int64_t row = tensor.numel() / tensor.size(0);
    for (int64_t done = 0; done < flat.numel();) {
      const int64_t index = (first + done) / row;
      const int64_t within = (first + done) % row;
      const int64_t rows = within == 0 ? (flat.numel() - done) / row : 0;
      const int64_t count = rows > 0 ? rows * row : (std::min)(row - within, flat.numel() - done);
      const at::Tensor part = flat.narrow(0, done, count);
      if (rows == 0) {
        copy_range(tensor.select(0, index), within, part, write);
      } else if (const at::Tensor block = tensor.narrow(0, index, rows); write) {
        copy_torch(block, part.view(block.sizes()));
      } else {
        copy_torch(part.view(block.sizes()), block);
      }
      done += count;
    }
  }

  std::string name_;
  at::Tensor tensor_;
  c10::Device device_;
  c10::Event ready_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_COPIER_H_
