// What a Variables object holds, shared with the Savers and Restorers made from it.

#ifndef TFCKPT_TENSOR_VARIABLE_SET_H_
#define TFCKPT_TENSOR_VARIABLE_SET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/hash_table.h"
#include "tfckpt/source.h"
#include "tfckpt/variables.h"

namespace tfckpt::internal {

class MemorySource;

class VariableSet {
 public:
  // The views of all sources, checked and marked. Those of source i end at ends[i].
  struct Listing {
    std::vector<TensorView> views;
    std::vector<size_t> ends;
  };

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
  // The object to tell how a restore goes, for each source, those of included sets first. Plain
  // memory needs no telling, so one source that does nothing stands in for all of it. That saves
  // fetching a million objects from memory.
  std::vector<Source*> sources() const;

  // Lists the views for a restore from `checkpoint`, going on from a `partial` listing that
  // begin_list() gave, or an empty one. The second form lists them for a save.
  absl::StatusOr<Listing> list(const Catalog* checkpoint, Listing partial) const;
  absl::StatusOr<Listing> list() const { return list(nullptr, Listing()); }

  // How many sources at the start are plain memory, and their views. Those need no catalog, and
  // any thread may list them.
  size_t leading_memory() const;
  Listing begin_list() const;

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
  absl::Status append(const Catalog* checkpoint, Listing& listing, size_t listed = 0) const;
  absl::Status append_source(size_t index, const Catalog* checkpoint, Listing& listing) const;

  absl::Status status_;
  std::vector<std::shared_ptr<const VariableSet>> included_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::vector<bool> is_plain_memory_;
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
