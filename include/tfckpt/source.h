// What a Saver saves and a Restorer fills. Vectors, Eigen, libtorch, CUDA and MPI shards are
// all a Source; write one to bind a tensor type of your own.

#ifndef TFCKPT_SOURCE_H_
#define TFCKPT_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/shape.h"
#include "tfckpt/tensor.h"

namespace tfckpt {

namespace internal {
class StridedCopier;
}  // namespace internal

// Moves the bytes of a tensor that is not plain row-major host memory.
//
// Offsets count bytes of the tensor's row-major form, and every range is a whole
// number of elements. Calls come from any thread, several at once, for ranges
// that do not overlap. Buffers are host memory, need not be aligned, and are
// valid only during the call.
class TFCKPT_API Copier {
 public:
  virtual ~Copier() = default;

  // Fills `out` from the tensor.
  virtual absl::Status read(uint64_t offset, absl::Span<uint8_t> out) = 0;

  // Stores `in` in the tensor.
  virtual absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) = 0;

  // The length of range that it moves well, if short ones are slow; else 0. A hint.
  virtual size_t preferred_bytes() const { return 0; }

  // Offers a background save a copier whose read() keeps giving the present
  // values after the tensor has changed. It is called on the training thread,
  // and the result is dropped before the next call. Subtract any host memory
  // used from `host_budget`. Null lets the library take its own copy.
  virtual absl::StatusOr<std::shared_ptr<Copier>> snapshot(uint64_t& /*host_budget*/) {
    return std::shared_ptr<Copier>();
  }

 private:
  // In place of a dynamic_cast, which a copier compiled without type information would not survive.
  friend class internal::StridedCopier;
  virtual const internal::StridedCopier* as_strided() const { return nullptr; }
};

// One tensor of a Source, for the length of one save or restore.
struct TensorView {
  std::string name;
  DType dtype = DType::kInvalid;
  // Of the whole tensor.
  Shape shape;
  // The part that this view holds, if it is not the whole.
  std::optional<Box> box;

  // The row-major elements in host memory (an array of std::string if
  // holds_strings(dtype)), or else `copier`, which strings cannot use.
  void* data = nullptr;
  std::shared_ptr<Copier> copier;
  // Released when the library has finished with the view, on any thread.
  std::shared_ptr<const void> keep_alive;

  // It can be saved but not restored.
  bool read_only = false;
  // At restore: the memory is the source's scratch space, and the variable
  // itself changes only in Source::finish_restore().
  bool staged = false;
  // The next five are also set by the Variables methods of similar name.
  bool frozen = false;
  bool optional = false;
  bool capture_at_once = false;
  bool per_rank = false;
  bool incremental = false;

  // The shape of the elements that the view holds.
  const Shape& held_shape() const { return box ? box->shape : shape; }
};

// A copy of the elements that the view holds. InvalidArgument if the view makes no sense.
TFCKPT_API absl::StatusOr<Tensor> copy_from_view(const TensorView& view);

// What a Catalog says of one tensor.
struct TensorInfo {
  DType dtype = DType::kInvalid;
  Shape shape;
};

// What a checkpoint holds, shown to a Source before anything is restored.
class TFCKPT_API Catalog {
 public:
  virtual ~Catalog() = default;

  // The tensor that a view called `name` would be filled from, after any
  // renaming. NotFound if there is none, or the view is excluded. DataLoss if the files are too
  // short to hold it, so a shape from here is safe to allocate.
  virtual absl::StatusOr<TensorInfo> find(std::string_view name) const = 0;

  // Every key as it is stored, sorted. No renaming applies.
  virtual std::vector<std::string> names() const = 0;
};

// A variable, or a group of them. Its methods are called on the thread that
// asked for the save or restore.
//
// A restore runs list_for_restore(); checks every name, dtype and shape; fills
// the staged views; runs check_restore(); fills the other views; and ends with
// finish_restore(). If it stops before that, abandon_restore() ends it instead,
// perhaps even before list_for_restore().
class TFCKPT_API Source {
 public:
  virtual ~Source() = default;

  // Appends this source's tensors as they are now. Called at every save and whenever
  // else they are looked at, so it must change nothing.
  virtual absl::Status list(std::vector<TensorView>& views) = 0;

  // Appends the views to fill, and changes no variable. State that does not
  // exist yet, such as a new optimizer's, goes in staged views.
  virtual absl::Status list_for_restore(const Catalog& /*checkpoint*/,
                                        std::vector<TensorView>& views) {
    return list(views);
  }

  // The last chance to refuse before any variable changes. `filled` holds this
  // source's views that the restore covers; the staged ones have their bytes.
  virtual absl::Status check_restore(absl::Span<const TensorView> /*filled*/) {
    return absl::OkStatus();
  }

  // All bytes are in and verified: move what was staged into place.
  virtual absl::Status finish_restore(absl::Span<const TensorView> /*filled*/) {
    return absl::OkStatus();
  }

  // Drops what was staged, and waits for any copies still under way.
  virtual void abandon_restore() {}

  // For a tensor that has more names than the one that list() gives, as a tied weight has: appends
  // all of them, that one first. An export records them.
  virtual absl::Status list_ties(std::vector<std::vector<std::string>>& /*ties*/) {
    return absl::OkStatus();
  }
};

namespace internal {

// What a type gets that has no Adapter. Where users may have written one already, tfckpt
// specialises this instead, so that theirs wins and is not ambiguous.
template <typename T, typename Enable = void>
struct FallbackAdapter {
  // How Variables::add tells that there is none. A specialisation leaves it out.
  using NotSpecialised = void;
};

}  // namespace internal

// Lets `Variables::add(name, x)` take a tensor type T (without cv or reference).
// A specialisation provides
//
//   template <typename X>
//   static std::shared_ptr<Source> bind(std::string name, X&& x);
//
// where X&& refers to a T, and must reject at compile time a temporary that
// owns its elements.
template <typename T, typename Enable = void>
struct Adapter : internal::FallbackAdapter<T> {};

}  // namespace tfckpt

#endif  // TFCKPT_SOURCE_H_
