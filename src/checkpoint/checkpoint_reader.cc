#include "tfckpt/checkpoint_reader.h"

#include "absl/strings/str_join.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "base/utf8.h"
#include "checkpoint/checkpoint.h"
#include "os/mutex.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::Checkpoint;
using internal::quote;

absl::StatusOr<size_t> require_tensor(const CheckpointReader& reader, std::string_view name) {
  TFCKPT_RETURN_IF_ERROR(Checkpoint::check_open(reader));
  const Checkpoint& checkpoint = Checkpoint::of(reader);
  if (const std::optional<size_t> tensor = checkpoint.find(name)) return *tensor;
  TFCKPT_RETURN_IF_ERROR(internal::annotate(
      checkpoint.lookup_failure(), cat("cannot look for ", quote(name), " in the object graph")));
  std::string message =
      cat("there is no tensor ", quote(name), " in ", internal::printable(checkpoint.prefix()));
  std::vector<std::string> names = checkpoint.near_matches(name);
  if (!names.empty()) {
    return absl::NotFoundError(cat(message, "; did you mean ", internal::quote_list(names), "?"));
  }
  constexpr size_t kExamples = 5;
  const size_t count = checkpoint.tensor_count();
  for (size_t i = 0; i < count && i < kExamples; ++i) names.emplace_back(checkpoint.name(i));
  message += count == 0 ? ", which is empty" : cat(", which has ", internal::quote_list(names));
  if (count > kExamples) message += cat(" and ", count - kExamples, " more");
  return absl::NotFoundError(message);
}

size_t count_tensors(const Checkpoint* opened) { return opened ? opened->tensor_count() : 0; }

// `tensor "w" of run/m-1 is float32 [2, 3]`.
std::string state_type(const Checkpoint& checkpoint, size_t tensor) {
  return cat("tensor ", quote(checkpoint.name(tensor)), " of ",
             internal::printable(checkpoint.prefix()), " is ",
             internal::describe_type(checkpoint.dtype(tensor), checkpoint.shape(tensor)));
}

// Keeps the checkpoint open, and holds the caller to TensorStream's contract.
class GuardedStream final : public TensorStream {
 public:
  GuardedStream(std::shared_ptr<const Checkpoint> checkpoint, size_t tensor,
                std::unique_ptr<TensorStream> stream)
      : checkpoint_(std::move(checkpoint)),
        tensor_(tensor),
        element_(dtype_size(checkpoint_->dtype(tensor))),
        left_(static_cast<uint64_t>(checkpoint_->shape(tensor).num_elements())),
        stream_(std::move(stream)) {}

  absl::Status read(absl::Span<uint8_t> out) override try {
    if (!failure_.ok()) return failure_;
    if (out.size() % element_ != 0) {
      return absl::InvalidArgumentError(cat(state_type(*checkpoint_, tensor_), ", and ", out.size(),
                                            " bytes are no whole number of its elements"));
    }
    if (out.size() / element_ > left_) {
      return internal::out_of_range(cat(state_type(*checkpoint_, tensor_), ", and has ",
                                        left_ * element_, " bytes left, not ", out.size()));
    }
    left_ -= out.size() / element_;
    failure_ = stream_->read(out);
    return failure_;
  } catch (const std::bad_alloc&) {
    return failure_ = internal::out_of_memory();
  }

 private:
  const std::shared_ptr<const Checkpoint> checkpoint_;
  const size_t tensor_;
  const size_t element_;
  // In elements.
  uint64_t left_;
  const std::unique_ptr<TensorStream> stream_;
  absl::Status failure_;
};

}  // namespace

CheckpointReader::CheckpointReader(std::shared_ptr<const Checkpoint> checkpoint,
                                   TransferOptions transfer)
    : checkpoint_(std::move(checkpoint)), transfer_(std::move(transfer)) {
  if (!transfer_.progress) return;
  // Several threads may read at once, but the callback is promised one at a time.
  transfer_.progress = [report = std::move(transfer_.progress),
                        mutex = std::make_shared<os::Mutex>()](uint64_t done, uint64_t total) {
    const os::MutexLock lock(*mutex);
    report(done, total);
  };
}

const std::string& CheckpointReader::prefix() const {
  static const std::string& none = *new std::string;
  return checkpoint_ ? checkpoint_->prefix() : none;
}

int CheckpointReader::format_version() const {
  return checkpoint_ ? checkpoint_->format_version() : 0;
}

absl::StatusOr<std::optional<int64_t>> CheckpointReader::step() const try {
  TFCKPT_RETURN_IF_ERROR(Checkpoint::check_open(*this));
  return checkpoint_->step();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::map<std::string, std::string>> CheckpointReader::metadata() const try {
  TFCKPT_RETURN_IF_ERROR(Checkpoint::check_open(*this));
  return checkpoint_->metadata();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

bool CheckpointReader::has_tensor(std::string_view name) const {
  return checkpoint_ && checkpoint_->find(name).has_value();
}

absl::StatusOr<StoredTensor> CheckpointReader::describe(std::string_view name) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  return checkpoint_->describe(tensor);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

std::vector<StoredTensor> CheckpointReader::tensors() const {
  std::vector<StoredTensor> tensors(count_tensors(checkpoint_.get()));
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = checkpoint_->describe(i);
  return tensors;
}

std::map<std::string, Shape> CheckpointReader::get_variable_to_shape_map() const {
  std::map<std::string, Shape> shapes;
  for (size_t i = 0; i < count_tensors(checkpoint_.get()); ++i) {
    shapes.emplace_hint(shapes.end(), checkpoint_->name(i), checkpoint_->shape(i));
  }
  return shapes;
}

std::map<std::string, DType> CheckpointReader::get_variable_to_dtype_map() const {
  std::map<std::string, DType> dtypes;
  for (size_t i = 0; i < count_tensors(checkpoint_.get()); ++i) {
    dtypes.emplace_hint(dtypes.end(), checkpoint_->name(i), checkpoint_->dtype(i));
  }
  return dtypes;
}

std::string CheckpointReader::debug_string() const {
  std::string text;
  for (size_t i = 0; i < count_tensors(checkpoint_.get()); ++i) {
    text += cat(checkpoint_->name(i), " (", dtype_enum_name(checkpoint_->dtype(i)), ") [",
                absl::StrJoin(checkpoint_->shape(i), ","), "]\n");
  }
  return text;
}

absl::StatusOr<Tensor> CheckpointReader::get_tensor(std::string_view name) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  return checkpoint_->read_tensor(tensor, std::nullopt, transfer_);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> CheckpointReader::get_tensor(std::string_view name, const Box& box) const
    try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  return checkpoint_->read_tensor(tensor, box, transfer_);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointReader::read_elements(std::string_view name, DType dtype, void* out,
                                             size_t count) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  TensorView view;
  view.name = checkpoint_->name(tensor);
  view.dtype = checkpoint_->dtype(tensor);
  view.shape = checkpoint_->shape(tensor);
  view.data = out;
  const bool same_type = dtype == view.dtype || (holds_strings(dtype) && holds_strings(view.dtype));
  if (!same_type || static_cast<uint64_t>(view.shape.num_elements()) != count) {
    return absl::InvalidArgumentError(
        cat(state_type(*checkpoint_, tensor), " (", view.shape.num_elements(),
            " elements), but the buffer has ", count, " of ", dtype_name(dtype)));
  }
  TFCKPT_RETURN_IF_ERROR(internal::check_view(view));
  return checkpoint_->read({{tensor, &view}}, transfer_);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointReader::read_into(const TensorView& view) const try {
  TFCKPT_RETURN_IF_ERROR(internal::check_view(view));
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, view.name));
  if (view.dtype != checkpoint_->dtype(tensor) || view.shape != checkpoint_->shape(tensor)) {
    return absl::InvalidArgumentError(cat(state_type(*checkpoint_, tensor), ", but the view is ",
                                          internal::describe_type(view.dtype, view.shape)));
  }
  if (view.read_only) {
    return absl::InvalidArgumentError(cat("the view of ", quote(view.name), " is read-only"));
  }
  return checkpoint_->read({{tensor, &view}}, transfer_);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<std::unique_ptr<TensorStream>> CheckpointReader::open_stream(
    std::string_view name) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  if (dtype_size(checkpoint_->dtype(tensor)) == 0) {
    return absl::InvalidArgumentError(
        cat(state_type(*checkpoint_, tensor), ", and only a fixed-size dtype can be streamed"));
  }
  TFCKPT_ASSIGN_OR_RETURN(auto stream, checkpoint_->stream(tensor, transfer_));
  return std::make_unique<GuardedStream>(checkpoint_, tensor, std::move(stream));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointReader::verify(std::string_view name) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  return checkpoint_->read({{tensor, nullptr}}, transfer_);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<Tensor> CheckpointReader::map_tensor(std::string_view name) const try {
  TFCKPT_ASSIGN_OR_RETURN(const size_t tensor, require_tensor(*this, name));
  return checkpoint_->map(tensor, transfer_);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
