#include "tfckpt/step.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/hash_table.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/summary_writer.h"
#include "train/run_state.h"

namespace tfckpt {
namespace {

using ReportedValue = internal::Iteration::Value;

const ReportedValue* find_reported(const internal::Iteration& iteration, std::string_view name) {
  const auto values = iteration.values.items();
  const auto found = std::find_if(values.rbegin(), values.rend(),
                                  [&](const ReportedValue& value) { return value.name == name; });
  return found == values.rend() ? nullptr : &*found;
}

// The reported values in order, without those that a later one of the same name replaces.
std::vector<const ReportedValue*> distinct_reported(const internal::Iteration& iteration) {
  const auto values = iteration.values.items();
  internal::HashSet<std::string_view> seen;
  std::vector<const ReportedValue*> result;
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    if (seen.insert(value->name).second) result.push_back(&*value);
  }
  std::reverse(result.begin(), result.end());
  return result;
}

void report_tensor(internal::Iteration& iteration, std::string_view name,
                   absl::StatusOr<Tensor> tensor) {
  ReportedValue& value = iteration.values.add();
  value.name = name;
  value.tensor = iteration.tensors.size();
  iteration.tensors.push_back(std::move(tensor));
}

Summary& summary_of(internal::Iteration& iteration) {
  return iteration.summary ? *iteration.summary : iteration.summary.emplace();
}

}  // namespace

void internal::Iteration::restart(int64_t step) {
  number = step;
  completed = advanced = exhausted = false;
  wants_all = wants_summaries = summary_written = false;
  requests.clear();
  values.clear();
  tensors.clear();
  summary.reset();
  save_options.metrics.clear();
}

int64_t Step::number() const { return state_.iteration.number; }
RunContext& Step::run() { return state_.context; }

void Step::report_scalar(std::string_view tag, double value) {
  ReportedValue& reported = state_.iteration.values.add();
  if (reported.name != tag) reported.name = tag;
  reported.scalar = value;
  reported.tensor.reset();
}

void Step::tensor(std::string_view name, Numbers values, const Shape& shape) {
  if (!wants(name)) return;
  const absl::Span<const uint8_t> bytes(static_cast<const uint8_t*>(values.data()),
                                        values.size() * dtype_size(values.dtype()));
  report_tensor(state_.iteration, name, Tensor::from_bytes(values.dtype(), shape, bytes));
}

void Step::tensor(std::string_view name, const Tensor& value) {
  if (wants(name)) report_tensor(state_.iteration, name, value);
}

void Step::histogram(std::string_view tag, Numbers values) {
  if (wants_summaries()) summary_of(state_.iteration).histogram(tag, values);
}

void Step::image(std::string_view tag, Numbers pixels, const Shape& shape,
                 const ImageOptions& options) {
  if (wants_summaries()) summary_of(state_.iteration).image(tag, pixels, shape, options);
}

void Step::text(std::string_view tag, std::string_view markdown) {
  if (wants_summaries()) summary_of(state_.iteration).text(tag, markdown);
}

bool Step::wants(std::string_view name) const {
  const auto requests = state_.iteration.requests.items();
  return state_.iteration.wants_all ||
         std::find(requests.begin(), requests.end(), name) != requests.end();
}

bool Step::wants_summaries() const { return state_.iteration.wants_summaries; }
void Step::request(std::string_view name) { state_.iteration.requests.add() = name; }
void Step::request_all() { state_.iteration.wants_all = true; }
void Step::request_summaries() { state_.iteration.wants_summaries = true; }

bool Step::completed() const { return state_.iteration.completed; }
bool Step::advanced() const { return state_.iteration.advanced; }
const absl::Status& Step::status() const { return state_.failure(); }

std::vector<std::string> Step::names() const {
  const std::vector<const ReportedValue*> values = distinct_reported(state_.iteration);
  std::vector<std::string> result;
  result.reserve(values.size());
  for (const ReportedValue* value : values) result.push_back(value->name);
  return result;
}

std::optional<double> Step::find_scalar(std::string_view tag) const {
  const ReportedValue* value = find_reported(state_.iteration, tag);
  if (!value || value->tensor) return std::nullopt;
  return value->scalar;
}

absl::StatusOr<Tensor> Step::value(std::string_view name) const try {
  if (const ReportedValue* value = find_reported(state_.iteration, name)) {
    if (!value->tensor) return Tensor::from_values(absl::MakeConstSpan(&value->scalar, 1), {});
    const absl::StatusOr<Tensor>& tensor = state_.iteration.tensors[*value->tensor];
    if (tensor.ok()) return tensor;
    return internal::annotate(tensor.status(), internal::cat("the tensor ", internal::quote(name),
                                                             " reported at step ", number()));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<TensorView> views, state_.variables.views());
  for (const TensorView& view : views) {
    if (view.name == name) return copy_from_view(view);
  }
  if (name == kGlobalStep) {
    return Tensor::from_values(absl::MakeConstSpan(&state_.global_step, 1), {});
  }
  const std::vector<std::string> reported = names();
  return absl::NotFoundError(internal::cat(
      "a hook wants ", internal::quote(name), ", which is not a variable, and step ", number(),
      " reported ",
      reported.empty() ? "nothing" : "only " + internal::quote_list(reported, reported.size())));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

void Step::write_summaries(SummaryWriter* writer) {
  internal::Iteration& iteration = state_.iteration;
  if (!writer) {
    writer = state_.writer;
    if (!writer || std::exchange(iteration.summary_written, true)) return;
  }
  Summary summary;
  for (const ReportedValue* value : distinct_reported(iteration)) {
    if (!value->tensor) summary.scalar(value->name, value->scalar);
  }
  if (iteration.summary) summary.merge(*iteration.summary);
  run().note_summary_status(summary.empty() ? summary.status() : writer->write(summary, number()));
}

}  // namespace tfckpt
