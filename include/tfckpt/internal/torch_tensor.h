// Views of libtorch's tensors, and the sources of one tensor. Not for direct use.

#ifndef TFCKPT_INTERNAL_TORCH_TENSOR_H_
#define TFCKPT_INTERNAL_TORCH_TENSOR_H_

#include <ATen/ATen.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/internal/huge_pages.h"
#include "tfckpt/internal/torch_copier.h"
#include "tfckpt/source.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/strided.h"

namespace tfckpt::internal {

// By name, since each release of libtorch has other enumerators.
inline DType dtype_of_torch(at::ScalarType type) {
  constexpr std::pair<std::string_view, DType> kTypes[] = {
      {"Float", DType::kFloat32},
      {"Double", DType::kFloat64},
      {"Half", DType::kFloat16},
      {"BFloat16", DType::kBFloat16},
      {"Bool", DType::kBool},
      {"Char", DType::kInt8},
      {"Short", DType::kInt16},
      {"Int", DType::kInt32},
      {"Long", DType::kInt64},
      {"Byte", DType::kUInt8},
      {"UInt16", DType::kUInt16},
      {"UInt32", DType::kUInt32},
      {"UInt64", DType::kUInt64},
      {"ComplexFloat", DType::kComplex64},
      {"ComplexDouble", DType::kComplex128},
      {"Float8_e5m2", DType::kFloat8E5M2},
      {"Float8_e4m3fn", DType::kFloat8E4M3FN},
      {"Float8_e5m2fnuz", DType::kFloat8E5M2FNUZ},
      {"Float8_e4m3fnuz", DType::kFloat8E4M3FNUZ},
      {"Float8_e8m0fnu", DType::kFloat8E8M0FNU}};
  for (const auto& [name, dtype] : kTypes) {
    if (name == c10::toString(type)) return dtype;
  }
  return DType::kInvalid;
}

inline absl::Status refuse_torch(const std::string& name, const std::string& reason) {
  return absl::InvalidArgumentError(absl::StrCat("variable \"", name, "\" ", reason));
}

// "model" and "conv1.weight" give "model/conv1/weight".
inline std::string torch_name(const std::string& scope, std::string name) {
  std::replace(name.begin(), name.end(), '.', '/');
  return scope.empty() || scope.back() == '/' ? scope + name : absl::StrCat(scope, "/", name);
}

inline absl::Status check_torch_tensor(const std::string& name, const at::Tensor& tensor) {
  const auto unsupported = [&](const char* what, const auto& value) {
    return refuse_torch(name, c10::str("has the ", what, " ", value, ", which is not supported"));
  };
  if (!tensor.defined()) return refuse_torch(name, "is an undefined tensor");
  if (tensor.is_nested()) return unsupported("layout", "Nested");
  if (tensor.layout() != at::kStrided) return unsupported("layout", tensor.layout());
  if (!tensor.is_cpu() && !tensor.is_cuda()) return unsupported("device", tensor.device());
  if (dtype_of_torch(tensor.scalar_type()) == DType::kInvalid) {
    return unsupported("dtype", tensor.scalar_type());
  }
  return absl::OkStatus();
}

// Appends a view that keeps the tensor's present storage alive, whatever becomes of the tensor.
inline absl::Status append_torch_view(const std::string& name, const at::Tensor& tensor,
                                      bool staged, std::vector<TensorView>& views) {
  TFCKPT_RETURN_IF_ERROR(check_torch_tensor(name, tensor));
  return catch_torch(name, [&] {
    const auto held = std::make_shared<at::Tensor>(tensor.detach());
    const Strided layout{dtype_of_torch(held->scalar_type()), Shape(held->sizes().vec()),
                         held->strides().vec(), held->data_ptr(), false};
    TFCKPT_ASSIGN_OR_RETURN(TensorView view, strided_view(name, layout));
    if (held->numel() > 0 && (held->is_cuda() || held->is_conj() || held->is_neg())) {
      view.data = nullptr;
      view.copier = std::make_shared<TorchCopier>(name, *held, held->device());
    }
    view.keep_alive = held;
    view.staged = staged;
    views.push_back(std::move(view));
    return absl::OkStatus();
  });
}

// at::zeros_like, on huge pages where it can be: faulting in small ones would take longer than
// the rest of a restore.
inline at::Tensor torch_zeros_like(const at::Tensor& like) {
  at::Tensor tensor = at::empty_like(like);
  if (tensor.is_cpu() && tensor.layout() == at::kStrided) {
    prefer_huge_pages(tensor.data_ptr(), tensor.nbytes());
  }
  return tensor.zero_();
}

// Whether the checkpoint has a tensor for `name`. Damage is an error, not an absence.
inline absl::StatusOr<bool> catalog_has(const Catalog& checkpoint, const std::string& name) {
  const absl::Status status = checkpoint.find(name).status();
  if (status.ok() || absl::IsNotFound(status)) return status.ok();
  return status;
}

class TorchTensorSource final : public Source {
 public:
  // Look the variable up at each use; keep the tensor that it holds now; or refuse to guess.
  enum class Binding { kFollow, kKeep, kUnclear };

  TorchTensorSource(std::string name, const at::Tensor& variable, Binding binding)
      : name_(std::move(name)),
        binding_(binding),
        kept_(binding == Binding::kKeep ? variable : at::Tensor()),
        tensor_(binding == Binding::kFollow ? variable : kept_) {}
  TorchTensorSource(const TorchTensorSource&) = delete;
  TorchTensorSource& operator=(const TorchTensorSource&) = delete;

  absl::Status list(std::vector<TensorView>& views) override {
    if (binding_ == Binding::kUnclear) {
      return refuse_torch(name_,
                          "has a tensor that something else holds too. Bind std::ref(variable) if "
                          "the variable lives on, or else variable.detach()");
    }
    if (is_orphan()) {
      return refuse_torch(name_,
                          "is a tensor that nothing else holds, so training cannot change it: a "
                          "temporary copy, or one that was replaced. Bind std::ref(variable) to "
                          "follow a variable that is reassigned");
    }
    return append_torch_view(name_, tensor_, false, views);
  }

 private:
  bool is_orphan() const {
    if (!kept_.defined() || kept_.use_count() > 1 || !kept_.has_storage()) return false;
    const bool lone_base = kept_.is_view() && kept_._base().use_count() == 1;  // A view holds it.
    return kept_.storage().use_count() == (lone_base ? 2U : 1U) &&
           kept_.storage().resizable();  // What from_blob() makes is not.
  }

  std::string name_;
  Binding binding_;
  at::Tensor kept_;
  const at::Tensor& tensor_;
};

class TorchGeneratorSource final : public Source {
 public:
  TorchGeneratorSource(std::string name, at::Generator generator)
      : name_(std::move(name)), generator_(std::move(generator)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    if (!generator_.defined()) return refuse_torch(name_, "is an undefined generator");
    return catch_torch(name_, [&] {
      const std::lock_guard<std::mutex> lock(generator_.mutex());
      return append_torch_view(name_, generator_.get_state(), true, views);
    });
  }

  absl::Status check_restore(absl::Span<const TensorView> filled) override {
    if (filled.empty()) return absl::OkStatus();
    const absl::Status status = catch_torch(name_, [&] {
      generator_.clone().set_state(state_in(filled.front()));
      return absl::OkStatus();
    });
    return status.ok() ? status : absl::InvalidArgumentError(status.message());
  }

  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    if (filled.empty()) return absl::OkStatus();
    return catch_torch(name_, [&] {
      const std::lock_guard<std::mutex> lock(generator_.mutex());
      generator_.set_state(state_in(filled.front()));
      return absl::OkStatus();
    });
  }

 private:
  static at::Tensor state_in(const TensorView& view) {
    return at::from_blob(view.data, {view.shape.num_elements()}, at::kByte);
  }

  std::string name_;
  at::Generator generator_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TORCH_TENSOR_H_
