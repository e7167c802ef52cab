// What a Variables object holds, shared with the Savers and Restorers made from it.

#ifndef TFCKPT_TENSOR_VARIABLE_SET_H_
#define TFCKPT_TENSOR_VARIABLE_SET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/hash_table.h"
#include "tfckpt/source.h"
#include "tfckpt/variables.h"

namespace tfckpt::internal {

class MemorySource;

absl::Status added_twice_error(std::string_view name);

class VariableSet {
 public:
  // The views of the sources, checked and marked.
  struct Listing {
    struct Range {
      size_t begin = 0;
      size_t end = 0;
    };

    std::vector<TensorView> views;
    // Which of them come from each of sources().
    std::vector<Range> ranges;
  };

  // A view is large, and a model may have a million. So the view of each plain variable, which is
  // a whole tensor in host memory that no mark applies to, is first offered to a function like
  // this. The view is checked, and lasts only for the call. On true it stays out of the listing,
  // and it is then for the caller to see that no other variable has its name.
  using PlainTaker = absl::FunctionRef<bool(const MemorySource& source, const TensorView& view)>;

  static std::shared_ptr<VariableSet> of(const Variables& variables);

  void add(std::shared_ptr<Source> source);
  // For a source whose one name is known now, so that a clash shows at once.
  void add_named(std::string_view name, std::shared_ptr<Source> source);
  // Slices may share a name.
  void add_memory(std::string_view name, bool sliced, std::shared_ptr<MemorySource> source);
  void include(std::shared_ptr<const VariableSet> other);
  // Has every listing set `flag` on the views whose names match `pattern`.
  void mark(std::string_view pattern, bool TensorView::*flag, bool value = true);
  // Keeps the first mistake in binding, for status() and list() to return.
  void fail(absl::Status mistake) { status_.Update(std::move(mistake)); }

  absl::Status status() const;
  // How many sources it has, with those of included sets.
  size_t size() const;
  // The sources to tell how a restore goes, those of included sets first. That is all but the
  // MemorySources, which need no telling.
  std::vector<Source*> sources() const;

  // Lists the views for a restore from `checkpoint`, or for a save if that is null.
  absl::StatusOr<Listing> list(const Catalog* checkpoint, PlainTaker take) const;
  // All the views, for a save.
  absl::StatusOr<Listing> list() const;

  // Each records the end of a restore that changed the variables, in included sets too. A variable
  // is "spoiled" if a failed restore left its value undefined. A successful restore mends all
  // spoiled variables but those that it `left` as they were.
  void note_failed_restore(const absl::Status& failure,
                           const std::vector<std::string>& spoiled) const;
  // As note_failed_restore() for every variable. It allocates nothing.
  void note_all_spoiled(const absl::Status& failure) const;
  void note_restore(const std::vector<std::string>& left) const;
  // The failure of a restore since `moment`, unless a later one made up for it; else OK.
  absl::Status spoiled_since(uint64_t moment) const;
  // A moment is a number that orders restores, over all sets. This one is later than all so far.
  static uint64_t next_moment();

 private:
  struct Mark {
    std::string pattern;
    bool TensorView::*flag;
    bool value;
  };

  bool is_or_includes(const VariableSet* other) const;
  absl::Status append(const Catalog* checkpoint, PlainTaker take, Listing& listing) const;
  absl::Status append_own(const Catalog* checkpoint, PlainTaker take, Listing& listing) const;

  absl::Status status_;
  std::vector<std::shared_ptr<const VariableSet>> included_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::vector<bool> is_memory_source_;
  HashSet<std::string> names_;
  std::vector<Mark> marks_;
  // These describe the user's memory, which changes under a const set too.
  mutable absl::Status last_restore_;
  mutable HashSet<std::string> spoiled_;
  mutable bool all_spoiled_ = false;
  mutable uint64_t last_restore_moment_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_VARIABLE_SET_H_
