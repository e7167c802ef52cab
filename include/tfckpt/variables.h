// The set of things that a checkpoint holds.

#ifndef TFCKPT_VARIABLES_H_
#define TFCKPT_VARIABLES_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/dtype.h"
#include "tfckpt/export.h"
#include "tfckpt/internal/bindings.h"
#include "tfckpt/shape.h"
#include "tfckpt/source.h"

namespace tfckpt {

namespace internal {
class VariableSet;
}  // namespace internal

// Names bound to memory that you own, which must outlive every save and restore:
//
//   variables.add("dense/kernel", kernel, {784, 10}).add("dense/bias", bias);
//
// The first mistake is kept, and whatever uses the set reports it. A Saver or
// Restorer shares the set that it was given: it sees later additions, and keeps
// working after this object is gone or has been assigned another set. A copy is a separate
// set. Not thread-safe.
class TFCKPT_API Variables {
 public:
  Variables();
  Variables(const Variables& other);
  Variables& operator=(const Variables& other);
  Variables(Variables&& other) noexcept;
  Variables& operator=(Variables&& other) noexcept;
  ~Variables();

  // Binds a scalar, a std::string, an array, a span, a contiguous container (looked up at each use,
  // so it may reallocate), or a type with an Adapter. A span or a pointer is copied as it is now:
  // to swap two buffers, bind the containers. Const elements can be saved but not restored. The
  // dtype follows the element type (see DTypeOf). A temporary that owns its elements does not
  // compile.
  template <typename X>
  Variables& add(std::string_view name, X&& x) {
    if constexpr (internal::kHas<internal::NoAdapterProbe, internal::Bare<X>>) {
      static_assert(!std::is_pointer_v<internal::Bare<X>>, "a pointer needs a shape");
      return bind(name, internal::describe<true>(std::forward<X>(x)), {});
    } else {
      return add(Adapter<internal::Bare<X>>::bind(std::string(name), std::forward<X>(x)));
    }
  }

  // The same for row-major elements of the given shape. Also takes a pointer.
  template <typename X>
  Variables& add(std::string_view name, X&& x, const Shape& shape) {
    return bind(name, internal::describe<true>(std::forward<X>(x)), {shape, {}, {}});
  }

  // Binds elements as a dtype of the same size that their C++ type does not
  // tell, such as bfloat16 held in uint16_t. With a shape it also takes a void*.
  template <typename X>
  Variables& add_as(std::string_view name, DType dtype, X&& x) {
    static_assert(!std::is_pointer_v<internal::Bare<X>>, "a pointer needs a shape");
    return bind(name, internal::describe<false>(std::forward<X>(x)), {{}, {}, dtype});
  }
  template <typename X>
  Variables& add_as(std::string_view name, DType dtype, X&& x, const Shape& shape) {
    return bind(name, internal::describe<false>(std::forward<X>(x)), {shape, {}, dtype});
  }

  // Binds `box`, a part of a tensor of shape `whole`: its row-major elements, or one
  // tensor of the box's shape whose type has an Adapter.
  // A save needs every part, from this process or from the other ranks. A
  // restore fills the box however the checkpoint was cut.
  template <typename X>
  Variables& add_slice(std::string_view name, X&& x, const Shape& whole, const Box& box) {
    if constexpr (internal::kHas<internal::NoAdapterProbe, internal::Bare<X>>) {
      return bind(name, internal::describe<true>(std::forward<X>(x)), {whole, box, {}});
    } else {
      return bind_slice(name,
                        Adapter<internal::Bare<X>>::bind(std::string(name), std::forward<X>(x)),
                        whole, box);
    }
  }
  template <typename X>
  Variables& add_slice_as(std::string_view name, DType dtype, X&& x, const Shape& whole,
                          const Box& box) {
    return bind(name, internal::describe<false>(std::forward<X>(x)), {whole, box, dtype});
  }

  // Binds a plain struct as a uint8 tensor. Its layout becomes part of the
  // checkpoint, so it should hold no pointers and keep its fields.
  template <typename T>
  Variables& add_bytes(std::string_view name, T& object) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                  "add_bytes takes a plain struct");
    using Byte = std::conditional_t<std::is_const_v<T>, const uint8_t, uint8_t>;
    return add(name, reinterpret_cast<Byte*>(std::addressof(object)), {sizeof(T)});
  }
  template <typename T>
  Variables& add_bytes(std::string_view name, const T&& temporary) = delete;

  // Binds a vector that a restore resizes to the stored length. It is saved with
  // the shape [n] followed by `row`.
  template <typename Container>
  Variables& add_resizable(std::string_view name, Container& x, const Shape& row = {}) {
    return bind_resizable(name, internal::describe<true>(x), row,
                          std::make_unique<internal::ResizableContainer<Container>>(x));
  }

  // Binds anything with << and >>, such as a random engine or a data cursor, as a string tensor, in
  // the classic locale and at full precision. A value that would not parse back is an error at
  // save, provided that T can be copied or default-constructed to try it.
  //
  // A Mersenne twister, such as std::mt19937, may be saved under one standard library and restored
  // under another. Other standard engines and distributions are refused where their texts differ.
  // For that, bind each by itself: inside an object of your own it is only so many numbers.
  template <typename T>
  Variables& add_state(std::string_view name, T& x) {
    static_assert(!std::is_const_v<T>, "add_state needs an object that it can restore");
    return bind_state(name, internal::streamable(x));
  }

  // Adds a source of your own, or one from an adapter.
  Variables& add(std::shared_ptr<Source> source);

  // Adds whatever `other` holds, now or later, and leaves `other` as it is.
  Variables& include(const Variables& other);

  // Each of these marks the variables that match `pattern` (see names.h), now or
  // later. A pattern that matches nothing is an error at save.
  //
  // They rarely change: later checkpoints hard-link their bytes instead of
  // writing them again. One that did change is noticed, and written whole with a warning. They
  // are never cut into slices, so CheckpointReader::map_tensor can map them.
  Variables& mark_frozen(std::string_view pattern);
  // Few of their rows, along the first axis, change from save to save. A save finds those by their
  // hashes, which take a little memory, and shares the rest with the checkpoint before.
  // Each checkpoint is still whole: it opens in TensorFlow, and can be copied or deleted alone. The
  // first save after a restart, a rewind or a failure reads the previous tables back.
  //
  // Rows are stored as slices, which TensorFlow joins for up to 8 axes of float32, float64,
  // bfloat16, complex64, complex128, int4, uint4, int8, uint8, int16, int32, int64, bool, qint8,
  // quint8 and qint32. Any other tensor is shared or written whole; to save float16 by rows, bind
  // it as int16 with add_as(). Without hard links, saves are full, with one warning. In a bucket
  // the server copies what is shared.
  //
  // Damage to a shared file, a frozen variable's too, hits every checkpoint that has it. So each
  // save verifies 1/64 of those files, and on damage warns and writes the rows afresh.
  Variables& mark_incremental(std::string_view pattern);
  // A checkpoint that lacks them restores all the same. They are restored through a second
  // copy in host memory.
  Variables& mark_optional(std::string_view pattern);
  // They change during the forward and backward passes, so
  // Saver::save_overlapped copies them before it returns, whatever their size.
  Variables& mark_capture_at_once(std::string_view pattern);
  // The reverse, for resizable vectors: they are not changed, resized or moved between
  // Saver::save_overlapped and OverlappedSave::before_update(), so a large one is copied in the
  // background. Resizing one all the same is a use after free. Of the two marks the later counts.
  Variables& mark_capture_later(std::string_view pattern);
  // Every rank of a ProcessGroup has a value of its own, stored as "<name>/.RANK/<rank>", and
  // restores the one that its number saved. A rank that the checkpoint did not have keeps the value
  // that it has, and the values of ranks that are gone are dropped.
  Variables& mark_per_rank(std::string_view pattern);

  // The first mistake made so far.
  absl::Status status() const;

  // Every tensor as it is now: those of included sets, then these, in the order added.
  absl::StatusOr<std::vector<TensorView>> views() const;

 private:
  friend class internal::VariableSet;

  struct Layout {
    std::optional<Shape> shape;
    std::optional<Box> box;
    std::optional<DType> dtype;
  };

  Variables& bind(std::string_view name, internal::Memory memory, Layout layout);
  Variables& bind_slice(std::string_view name, std::shared_ptr<Source> part, const Shape& whole,
                        const Box& box);
  Variables& bind_resizable(std::string_view name, internal::Memory memory, const Shape& row,
                            std::unique_ptr<internal::Resizable> container);
  Variables& bind_state(std::string_view name, internal::Streamable object);
  internal::VariableSet& set();

  std::shared_ptr<internal::VariableSet> set_;
};

}  // namespace tfckpt

#endif  // TFCKPT_VARIABLES_H_
