#include "cli/rewrite/rewrite.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/erase.h"
#include "cli/figures.h"
#include "cli/rewrite/graph_update.h"
#include "cli/rewrite/optimizer_state.h"
#include "cli/table.h"
#include "cli/text.h"
#include "format/npz/npy_header.h"
#include "tfckpt/log.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

bool is_object_graph(const LazyTensor& tensor) {
  return tensor.name == kObjectGraphKey && tensor.dtype == DType::kString && tensor.count() == 1;
}

std::vector<LazyTensor> results_of(const std::vector<PlannedTensor>& plan) {
  std::vector<LazyTensor> tensors;
  for (const PlannedTensor& planned : plan) {
    if (planned.left_out.empty()) tensors.push_back(planned.result);
  }
  std::sort(tensors.begin(), tensors.end(),
            [](const LazyTensor& a, const LazyTensor& b) { return a.name < b.name; });
  return tensors;
}

// A line for each, up to a screenful.
std::string list_unsupported(const std::vector<PlannedTensor>& plan) {
  constexpr size_t kMostLines = 20;
  std::string text;
  size_t count = 0;
  for (const PlannedTensor& planned : plan) {
    if (planned.unsupported && count++ < kMostLines) {
      absl::StrAppend(&text, "\n  ", quote(planned.source_name), ": ", planned.left_out);
    }
  }
  if (count > kMostLines) absl::StrAppend(&text, "\n  and ", count - kMostLines, " more");
  return count == 0 ? "" : absl::StrCat(count_of(count, "tensor"), ":", text);
}

absl::Status check_names_differ(const std::vector<PlannedTensor>& plan, Format format) {
  std::map<std::string, std::string> origins;
  for (const PlannedTensor& planned : plan) {
    if (!planned.left_out.empty()) continue;
    const auto [place, added] = origins.emplace(planned.result.name, planned.source_name);
    if (!added) {
      return absl::InvalidArgumentError(
          absl::StrCat(quote(place->second), " and ", quote(planned.source_name),
                       " would both be called ", quote(place->first)));
    }
  }
  for (const auto& [name, origin] : origins) {
    if (format == Format::kNpz && origins.count(name + internal::kNpyExtension) > 0) {
      return absl::InvalidArgumentError(absl::StrCat("NumPy would load ", quote(name), " for ",
                                                     quote(name + internal::kNpyExtension),
                                                     "; rename one"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Rewrite::add_options(Usage& usage) {
  selection_.add_options(usage);
  usage.flag("--strip-optimizer", strip_optimizer_, "Leave out optimizers' slots and counters.");
  renames_.add_options(usage);
  casts_.add_options(usage);
  usage.flag("--skip-unsupported", skip_unsupported_,
             "Leave out the tensors that DST cannot hold, instead of failing.");
  destination_.add_options(usage);
  usage.flag("-n,--dry-run", dry_run_, "List what would become of each tensor; write nothing.")
      .json_flag(json_);
}

std::vector<LazyTensor> Rewrite::chosen_of(const TensorList& source) const {
  std::vector<LazyTensor> chosen = selection_.of(source);
  if (!strip_optimizer_) return chosen;
  const std::set<std::string> state = optimizer_state(source.tensors);
  if (state.empty()) {
    log_message(LogLevel::kWarning,
                "--strip-optimizer knows no tensor here as an optimizer's; --exclude takes any");
  }
  internal::erase_where(chosen,
                        [&](const LazyTensor& tensor) { return state.count(tensor.name) > 0; });
  return chosen;
}

absl::StatusOr<std::vector<PlannedTensor>> Rewrite::make_plan(const TensorList& source) const {
  TFCKPT_RETURN_IF_ERROR(selection_.check_matches({&source}));
  TFCKPT_RETURN_IF_ERROR(casts_.check_matches(source));
  TFCKPT_ASSIGN_OR_RETURN(const Renaming renaming, renames_.for_file(source));
  std::set<std::string> chosen;
  for (const LazyTensor& tensor : chosen_of(source)) chosen.insert(tensor.name);

  std::vector<PlannedTensor> plan;
  std::optional<size_t> graph;
  for (const LazyTensor& tensor : source.tensors) {
    PlannedTensor& planned = plan.emplace_back(PlannedTensor{tensor.name, tensor, ""});
    // The graph is part of a checkpoint's structure, so only --exclude applies to it.
    if (is_object_graph(tensor) && destination_.format() == Format::kCheckpoint &&
        !selection_.excludes(tensor.name)) {
      graph = plan.size() - 1;
      continue;
    }
    if (chosen.count(tensor.name) == 0) {
      planned.left_out = selection_.selects(tensor.name) ? "optimizer state" : "not selected";
      continue;
    }
    TFCKPT_RETURN_IF_ERROR(casts_.apply(planned.result));
    planned.result.name = renaming.apply(tensor.name);
    TFCKPT_ASSIGN_OR_RETURN(planned.left_out, destination_.why_unsupported(planned.result));
    planned.unsupported = !planned.left_out.empty();
  }
  if (graph) {
    TFCKPT_RETURN_IF_ERROR(annotate(update_object_graph(plan, plan[*graph]), source.path()));
  }
  return plan;
}

absl::Status Rewrite::check_plan(const std::vector<PlannedTensor>& plan) const {
  if (const std::string list = list_unsupported(plan); !list.empty() && !skip_unsupported_) {
    return absl::FailedPreconditionError(absl::StrCat(
        destination_.path, " cannot take ", list, "\nPass --skip-unsupported to write the rest."));
  }
  const auto is_written = [](const PlannedTensor& planned) { return planned.left_out.empty(); };
  if (!plan.empty() && std::none_of(plan.begin(), plan.end(), is_written)) {
    return absl::FailedPreconditionError("no tensor is left to write to " + destination_.path);
  }
  return check_names_differ(plan, destination_.format());
}

absl::Status Rewrite::run(const TensorList& source, const std::vector<std::string>& sources,
                          Console& console) const {
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<PlannedTensor> plan, make_plan(source));
  TFCKPT_RETURN_IF_ERROR(check_plan(plan));
  for (const std::string& pattern : selection_.exclude) {
    if (!source.has_match(pattern)) console.warn("no tensor matches --exclude " + quote(pattern));
  }
  if (!dry_run_) {
    if (const std::string list = list_unsupported(plan); !list.empty()) {
      console.warn("leaving out " + list);
    }
    const std::map<std::string, std::string> metadata = source.checkpoint().metadata();
    if (!metadata.empty() && destination_.format() != Format::kSafetensors) {
      std::vector<std::string> keys;
      for (const auto& [key, value] : metadata) keys.push_back(key);
      console.note("the header's metadata is not carried over: " + quote_list(keys));
    }
    Destination destination = destination_;
    destination.metadata.insert(metadata.begin(), metadata.end());
    TFCKPT_RETURN_IF_ERROR(destination.write(results_of(plan), console));
  }
  json_ ? to_json(plan, sources).print(console.out()) : print_text(plan, console);
  return absl::OkStatus();
}

void Rewrite::print_text(const std::vector<PlannedTensor>& plan, Console& console) const {
  if (dry_run_) {
    Table table({{"NAME"}, {"NEW NAME"}, {"RESULT"}});
    for (const PlannedTensor& planned : plan) {
      const bool written = planned.left_out.empty();
      table.add_row(
          {planned.source_name,
           written && planned.result.name != planned.source_name ? planned.result.name : "",
           written ? planned.result.type() : "left out: " + planned.left_out});
    }
    table.print(console.out());
  }
  const std::vector<LazyTensor> written = results_of(plan);
  console.out() << (dry_run_ ? "\nWould write " : "Wrote ") << count_of(written.size(), "tensor")
                << " (" << format_bytes(total_bytes(written)) << ") to "
                << (destination_.format() == Format::kCheckpoint ? "the checkpoint " : "")
                << printable(destination_.path);
  if (written.size() < plan.size()) {
    console.out() << ", leaving out " << format_count(plan.size() - written.size());
  }
  console.out() << ".\n";
}

Json Rewrite::to_json(const std::vector<PlannedTensor>& plan,
                      const std::vector<std::string>& sources) const {
  Json written = Json::array();
  Json left_out = Json::array();
  for (const PlannedTensor& planned : plan) {
    if (planned.left_out.empty()) {
      written.push(Json::object()
                       .set("name", planned.result.name)
                       .set("source_name", planned.source_name)
                       .set("dtype", dtype_name(planned.result.dtype))
                       .set("shape", Json::array_of(planned.result.shape)));
    } else {
      left_out.push(
          Json::object().set("name", planned.source_name).set("reason", planned.left_out));
    }
  }
  return Json::object()
      .set("sources", Json::array_of(sources))
      .set("path", destination_.path)
      .set("dry_run", dry_run_)
      .set("bytes", total_bytes(results_of(plan)))
      .set("tensors", std::move(written))
      .set("left_out", std::move(left_out));
}

}  // namespace tfckpt::cli
