// Records every value of every step, to find where two runs part ways.

#ifndef TFCKPT_GRAPH_DUMP_H_
#define TFCKPT_GRAPH_DUMP_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/hook.h"
#include "tfckpt/path.h"
#include "tfckpt/tensor.h"

namespace tfckpt {

// What a GraphDump records, and where.
struct GraphDumpOptions {
  // Patterns (see names.h) of what to leave out. Bookkeeping always is.
  std::vector<std::string> exclude;
  // Write each step to the checkpoint "<directory>/dump-<step>" rather than keep
  // it in memory. Each process needs a directory of its own.
  std::string directory;
  std::shared_ptr<FileSystem> file_system;
};

// One step of two dumps, by name.
struct DumpComparison {
  std::vector<std::string> matched;
  // This dump's value, and the other's.
  std::map<std::string, std::pair<Tensor, Tensor>> non_matched;
  std::vector<std::string> only_in_other;
};

// The first value in which two dumps differ.
struct Divergence {
  int64_t step = 0;
  std::string name;
  // The first element that differs, in row-major order; -1 if the shapes do.
  int64_t index = 0;
  Tensor value;
  Tensor other_value;
};

// Records what the body reports, in that order, and then the variables. A slice
// is named with its box: "embedding[0:4, 0:8]".
//
// Two tensors match if they have one shape, and no pair of elements is more than
// `atol` apart, whatever the dtypes. NaN matches nothing, and strings must be equal.
class TFCKPT_API GraphDump : public Hook {
 public:
  using Values = std::map<std::string, Tensor>;

  explicit GraphDump(GraphDumpOptions options = {});

  // The dump that an earlier run wrote. NotFound if `directory` holds none.
  static absl::StatusOr<std::shared_ptr<GraphDump>> open(
      PathView directory, std::shared_ptr<FileSystem> file_system = nullptr);

  // By step. Empty for a dump on disk; see values().
  const std::map<int64_t, Values>& data() const { return data_; }

  const std::set<int64_t>& steps() const { return steps_; }
  absl::StatusOr<Values> values(int64_t step) const;

  // NotFound if either dump lacks `step`, or `other` lacks one of this one's names.
  absl::StatusOr<DumpComparison> compare(const GraphDump& other, int64_t step,
                                         double atol = 1e-6) const;

  // The first value that does not match, in the steps that both dumps have. It
  // holds two tensors at a time. NotFound as for compare(), or if they share no step.
  absl::StatusOr<std::optional<Divergence>> first_divergence(const GraphDump& other,
                                                             double atol = 1e-6) const;

  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;

 private:
  class StepReader;
  absl::StatusOr<StepReader> read(int64_t step) const;
  std::string prefix(int64_t step) const;

  GraphDumpOptions options_;
  std::set<int64_t> steps_;
  std::map<int64_t, Values> data_;
  std::map<int64_t, std::vector<std::string>> order_;
};

}  // namespace tfckpt

#endif  // TFCKPT_GRAPH_DUMP_H_
