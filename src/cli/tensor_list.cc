#include "cli/tensor_list.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "checkpoint/ties.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {

absl::StatusOr<TensorList> TensorList::open(const std::string& path, const ReaderOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(CheckpointReader opened, CheckpointReader::open(path, options));
  TensorList list{std::make_shared<const CheckpointReader>(std::move(opened)), {}};
  const CheckpointReader* const reader = list.reader.get();
  list.tensors.reserve(list.checkpoint().tensor_count());
  for (size_t i = 0; i < list.checkpoint().tensor_count(); ++i) {
    StoredTensor stored = list.checkpoint().describe(i);
    // A pointer and a number fit in a std::function, so a tensor allocates only its name.
    list.tensors.push_back(
        {std::move(stored.name), stored.dtype, stored.shape, stored.bytes, stored.slices.size(),
         list.checkpoint().readable(i),
         [reader, i] { return reader->open_stream(internal::Checkpoint::of(*reader).name(i)); },
         [reader, i] { return reader->get_tensor(internal::Checkpoint::of(*reader).name(i)); }});
  }
  list.ties = internal::tied_names(list.checkpoint());
  return list;
}

bool TensorList::has_match(const std::string& pattern) const {
  return std::any_of(tensors.begin(), tensors.end(),
                     [&](const LazyTensor& tensor) { return name_matches(pattern, tensor.name); });
}

absl::Status TensorList::check_readable(const LazyTensor& tensor) const {
  const std::optional<size_t> number = checkpoint().find_exact(tensor.name);
  return number ? checkpoint().check_readable(*number) : tensor.readable;
}

const LazyTensor* TensorList::find_exact(const std::string& name) const {
  const std::optional<size_t> number = checkpoint().find_exact(name);
  return number ? &tensors[*number] : nullptr;
}

absl::StatusOr<LazyTensor> TensorList::find(const std::string& name) const {
  TFCKPT_ASSIGN_OR_RETURN(const StoredTensor stored, reader->describe(name));
  return *find_exact(stored.name);
}

uint64_t saturating_add(uint64_t a, uint64_t b) { return a + std::min(b, ~a); }

uint64_t total_bytes(const std::vector<LazyTensor>& tensors) {
  uint64_t total = 0;
  for (const LazyTensor& tensor : tensors) total = saturating_add(total, tensor.bytes);
  return total;
}

}  // namespace tfckpt::cli
