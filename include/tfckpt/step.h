// One iteration of a training loop: what its body reports, and what hooks want.

#ifndef TFCKPT_STEP_H_
#define TFCKPT_STEP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/run_context.h"
#include "tfckpt/shape.h"
#include "tfckpt/summary.h"
#include "tfckpt/tensor.h"

namespace tfckpt {

// Values are forgotten when the next iteration begins. Of two scalars or tensors
// with one name, the later counts. Not thread-safe.
class TFCKPT_API Step {
 public:
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  // The global step that this iteration produces; 1 for the first. If the body
  // advances the step itself, this is a guess until Hook::step_end.
  int64_t number() const;

  RunContext& run();
  void request_stop(std::string_view why = "a stop was requested") { run().request_stop(why); }

  // ---- For the body.

  // Reports a number to the hooks, and to TensorBoard when summaries are due.
  // `value` may be a function that computes it, which is called only if wanted.
  template <typename T>
  void scalar(std::string_view tag, T&& value) {
    if constexpr (std::is_invocable_v<T&>) {
      if (wants_summaries() || wants(tag)) report_scalar(tag, static_cast<double>(value()));
    } else {
      report_scalar(tag, static_cast<double>(value));
    }
  }

  // Reports a tensor to the hooks. It is copied only if one wants it.
  void tensor(std::string_view name, Numbers values, const Shape& shape);
  void tensor(std::string_view name, const Tensor& value);

  // As Summary's, but they do nothing unless summaries are due.
  void histogram(std::string_view tag, Numbers values);
  void image(std::string_view tag, Numbers pixels, const Shape& shape,
             const ImageOptions& options = {});
  void text(std::string_view tag, std::string_view markdown);

  // Ask these before computing something costly.
  bool wants(std::string_view name) const;
  bool wants_summaries() const;

  // ---- For Hook::step_begin.

  void request(std::string_view name);
  void request_all();
  void request_summaries();

  // ---- From Hook::step_end on.

  // True if the body ran to its end, on every rank.
  bool completed() const;
  // True if it did, and the global step grew.
  bool advanced() const;
  // The error that failed the run, if any.
  const absl::Status& status() const;

  // The scalars and tensors that were reported, in order.
  std::vector<std::string> names() const;
  std::optional<double> find_scalar(std::string_view tag) const;

  // What was reported under `name` (a scalar as float64), else a copy of this
  // process's part of that variable, else `global_step`. NotFound lists the
  // names reported.
  absl::StatusOr<Tensor> value(std::string_view name) const;

  // Writes the scalars and summaries as one event. By default it goes to the
  // run's writer, which takes each step once. Errors go to
  // RunContext::note_summary_status.
  void write_summaries(SummaryWriter* writer = nullptr);

 private:
  friend struct internal::RunState;
  explicit Step(internal::RunState& state) : state_(state) {}
  void report_scalar(std::string_view tag, double value);

  internal::RunState& state_;
};

}  // namespace tfckpt

#endif  // TFCKPT_STEP_H_
