// A tensor on a GPU as a Source.

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "cuda/context.h"
#include "tfckpt/cuda.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::CudaContext;

absl::Status about_variable(const std::string& name, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat("variable \"", absl::Utf8SafeCEscape(name), "\": ", status.message())};
}

class CudaSnapshotCopier final : public Copier {
 public:
  CudaSnapshotCopier(std::string name, std::shared_ptr<CudaContext> context,
                     CudaContext::Snapshot snapshot)
      : name_(std::move(name)), context_(std::move(context)), snapshot_(std::move(snapshot)) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    const uint8_t* const from = snapshot_.memory.get() + offset;
    if (snapshot_.on_device) return about_variable(name_, context_->read(from, out));
    TFCKPT_RETURN_IF_ERROR(about_variable(name_, context_->wait_until_ready()));
    std::memcpy(out.data(), from, out.size());
    return absl::OkStatus();
  }

  absl::Status write(uint64_t /*offset*/, absl::Span<const uint8_t> /*in*/) override {
    return about_variable(name_, absl::FailedPreconditionError("a snapshot cannot be written"));
  }

  size_t preferred_bytes() const override {
    return snapshot_.on_device ? internal::CudaLane::kBufferBytes : 0;
  }

 private:
  std::string name_;
  std::shared_ptr<CudaContext> context_;
  CudaContext::Snapshot snapshot_;
};

class CudaCopier final : public Copier {
 public:
  CudaCopier(std::string name, std::shared_ptr<CudaContext> context, absl::Span<uint8_t> memory,
             bool deferred)
      : name_(std::move(name)),
        context_(std::move(context)),
        memory_(memory),
        deferred_(deferred) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    return about_variable(name_, context_->read(memory_.data() + offset, out));
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return about_variable(name_, context_->write(memory_.data() + offset, in, deferred_));
  }

  size_t preferred_bytes() const override { return internal::CudaLane::kBufferBytes; }

  absl::StatusOr<std::shared_ptr<Copier>> snapshot(uint64_t& host_budget) override {
    absl::StatusOr<CudaContext::Snapshot> taken =
        context_->snapshot(memory_.data(), memory_.size(), host_budget);
    if (!taken.ok()) return about_variable(name_, taken.status());
    std::shared_ptr<Copier> copier;
    if (taken->memory != nullptr) {
      copier = std::make_shared<CudaSnapshotCopier>(name_, context_, *std::move(taken));
    }
    return copier;
  }

 private:
  std::string name_;
  std::shared_ptr<CudaContext> context_;
  absl::Span<uint8_t> memory_;
  bool deferred_;
};

class CudaSource final : public Source {
 public:
  CudaSource(std::string name, std::shared_ptr<CudaContext> context, Strided layout)
      : name_(std::move(name)), context_(std::move(context)), layout_(std::move(layout)) {}

  absl::Status list(std::vector<TensorView>& views) override { return append(false, views); }

  // A restore always ends in one of the next two, so its writes need not wait for the device.
  absl::Status list_for_restore(const Catalog& /*checkpoint*/,
                                std::vector<TensorView>& views) override {
    return append(true, views);
  }
  absl::Status finish_restore(absl::Span<const TensorView> /*filled*/) override {
    return context_->drain();
  }
  void abandon_restore() override {
    if (context_ != nullptr) context_->drain().IgnoreError();
  }

 private:
  absl::Status append(bool deferred, std::vector<TensorView>& views) const {
    const auto refuse = [&](const std::string& reason) {
      return about_variable(name_, absl::InvalidArgumentError(reason));
    };
    if (context_ == nullptr) return refuse("its CudaStream had been moved from");
    if (holds_strings(layout_.dtype)) return refuse("strings cannot be on a GPU");
    TFCKPT_ASSIGN_OR_RETURN(TensorView view, strided_view(name_, layout_));
    if (view.copier != nullptr) {
      return refuse(absl::StrCat("on a GPU it must be row-major, but its strides are ",
                                 Shape(layout_.strides).to_string()));
    }
    const absl::Span<uint8_t> memory(
        static_cast<uint8_t*>(std::exchange(view.data, nullptr)),
        static_cast<size_t>(view.shape.num_elements()) * dtype_size(view.dtype));
    if (!memory.empty()) {
      TFCKPT_RETURN_IF_ERROR(
          about_variable(name_, context_->prepare(memory.data(), memory.size())));
      view.copier = std::make_shared<CudaCopier>(name_, context_, memory, deferred);
    }
    views.push_back(std::move(view));
    return absl::OkStatus();
  }

  std::string name_;
  std::shared_ptr<CudaContext> context_;
  Strided layout_;
};

}  // namespace

std::shared_ptr<Source> Adapter<CudaTensor>::bind(std::string name, const CudaTensor& tensor) {
  return std::make_shared<CudaSource>(std::move(name), tensor.context_, tensor.layout_);
}

}  // namespace tfckpt
