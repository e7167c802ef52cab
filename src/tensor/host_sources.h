// The sources behind Variables::add, add_resizable and add_state.

#ifndef TFCKPT_TENSOR_HOST_SOURCES_H_
#define TFCKPT_TENSOR_HOST_SOURCES_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/heap_optional.h"
#include "os/cache.h"
#include "tfckpt/internal/bindings.h"
#include "tfckpt/source.h"

namespace tfckpt::internal {

// A staged view of one string, which it owns, and that string.
TensorView view_of_text(std::string name, std::string text);
const std::string& text_of(const TensorView& view);

// Row-major memory, restored in place.
class MemorySource final : public Source {
 public:
  MemorySource(std::string name, Memory memory, const std::optional<Box>& box);

  // The mistakes that show already. An empty container may yet be sized.
  absl::Status check_now() const;

  const std::string& name() const { return name_; }
  DType dtype() const { return memory_.dtype; }

  // Starts to fetch this object. Sources lie scattered among the model's own memory, so a pass over
  // many of them otherwise spends most of its time waiting for each.
  void prefetch() const {
    for (size_t at = 0; at < sizeof(*this); at += os::kCacheLineBytes)
      os::prefetch(reinterpret_cast<const char*>(this) + at);
  }

  // Makes `view` that of the elements as they are now, and checks it. Both functions reuse the
  // memory of a view that either of them has filled before, for any source.
  absl::Status locate(TensorView& view) const;
  // The same, with no checks, for elements that were located earlier.
  void describe(const Elements& elements, TensorView& view) const;

  absl::Status list(std::vector<TensorView>& views) override;

 private:
  absl::Status check_count(const Elements& elements, const TensorView& view) const;

  std::string name_;
  Memory memory_;
  HeapOptional<Box> box_;
};

// Rows whose number a restore takes from the checkpoint.
class ResizableSource final : public Source {
 public:
  ResizableSource(std::string name, Memory memory, Shape row, std::unique_ptr<Resizable> container);

  absl::Status list(std::vector<TensorView>& views) override;
  absl::Status list_for_restore(const Catalog& checkpoint, std::vector<TensorView>& views) override;
  absl::Status finish_restore(absl::Span<const TensorView> filled) override;
  void abandon_restore() override { container_->discard(); }

 private:
  TensorView view_of_rows(int64_t rows, const void* data) const;

  std::string name_;
  Memory memory_;
  Shape row_;
  std::unique_ptr<Resizable> container_;
};

// An object saved as its text.
class StateSource final : public Source {
 public:
  StateSource(std::string name, Streamable object);

  absl::Status list(std::vector<TensorView>& views) override;
  absl::Status list_for_restore(const Catalog& checkpoint, std::vector<TensorView>& views) override;
  absl::Status check_restore(absl::Span<const TensorView> filled) override;
  absl::Status finish_restore(absl::Span<const TensorView> filled) override;

 private:
  // What a spare object prints after parsing `text`; none if it cannot parse it all.
  std::optional<std::string> reprint(const std::string& text) const;
  absl::Status unparsable(const std::string& text) const;

  std::string name_;
  Streamable object_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_HOST_SOURCES_H_
