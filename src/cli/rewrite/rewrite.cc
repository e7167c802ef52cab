#include "cli/rewrite/rewrite.h"

#include <algorithm>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "checkpoint/file_names.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/rewrite/graph_update.h"
#include "cli/rewrite/tied_weights.h"
#include "cli/table.h"
#include "cli/text.h"
#include "io/files.h"
#include "io/path.h"
#include "publish/npz_writer.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

bool is_object_graph(const LazyTensor& tensor) {
  return tensor.name == kObjectGraphKey && tensor.dtype == DType::kString && tensor.count() == 1;
}

bool is_written(const PlannedTensor& planned) { return planned.left_out.empty(); }

uint64_t written_bytes(const std::vector<PlannedTensor>& plan) {
  uint64_t bytes = 0;
  for (const PlannedTensor& planned : plan) {
    if (is_written(planned)) bytes = saturating_add(bytes, planned.result.bytes);
  }
  return bytes;
}

bool changes_nothing(const std::vector<PlannedTensor>& plan, const internal::Checkpoint& source) {
  for (size_t i = 0; i < plan.size(); ++i) {
    const LazyTensor& result = plan[i].result;
    if (!is_written(plan[i]) || result.name != source.name(i) || result.dtype != source.dtype(i)) {
      return false;
    }
  }
  return true;
}

// Takes the tensors that `plan` refers to, and gives those to write, sorted by name.
std::vector<LazyTensor> results_of(std::vector<PlannedTensor> plan,
                                   std::vector<LazyTensor> tensors) {
  size_t kept = 0;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (is_written(plan[i])) std::swap(tensors[kept++], tensors[i]);
  }
  tensors.resize(kept);
  const auto by_name = [](const LazyTensor& a, const LazyTensor& b) { return a.name < b.name; };
  if (!std::is_sorted(tensors.begin(), tensors.end(), by_name)) {
    std::sort(tensors.begin(), tensors.end(), by_name);
  }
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

absl::Status check_new_names(const std::vector<PlannedTensor>& plan, Format format) {
  std::vector<std::pair<std::string_view, std::string_view>> new_and_old;
  for (const PlannedTensor& planned : plan) {
    if (!is_written(planned)) continue;
    new_and_old.emplace_back(planned.result.name, planned.source_name);
    for (const std::string& name : planned.tied_names) {
      new_and_old.emplace_back(name, planned.source_name);
    }
  }
  std::sort(new_and_old.begin(), new_and_old.end());
  // The names of one tied weight may become one.
  new_and_old.erase(std::unique(new_and_old.begin(), new_and_old.end()), new_and_old.end());
  std::vector<std::string_view> names;
  for (const auto& [name, old] : new_and_old) {
    if (!names.empty() && names.back() == name) {
      return absl::InvalidArgumentError(absl::StrCat(quote(new_and_old[names.size() - 1].second),
                                                     " and ", quote(old), " would both be called ",
                                                     quote(name)));
    }
    names.push_back(name);
  }
  return format == Format::kNpz ? internal::check_npz_names(names) : absl::OkStatus();
}

// The file with the graph that goes with a checkpoint, as its .meta or as a SavedModel.
std::optional<std::string> graph_file_of(const std::string& prefix) {
  std::vector<std::string> files = {internal::meta_path(prefix)};
  const std::string directory = internal::directory_name(prefix);
  if (internal::base_name(directory) == "variables") {
    files.push_back(internal::join_path(internal::directory_name(directory), "saved_model.pb"));
  }
  for (const std::string& file : files) {
    if (internal::file_system_for(file)->stat(file).ok()) return file;
  }
  return std::nullopt;
}

}  // namespace

void Rewrite::add_options(Usage& usage) {
  choice_.add_options(usage);
  renames_.add_options(usage);
  transposes_.add_options(usage);
  casts_.add_options(usage);
  usage.flag("--skip-unsupported", skip_unsupported_,
             "Leave out the tensors that DST cannot hold, instead of failing.");
  destination_.add_options(usage);
  usage.flag("-n,--dry-run", dry_run_, "List what would become of each tensor; write nothing.")
      .json_flag(json_,
                 "sources, path, dry_run, bytes, tensors (name, source_name, dtype, shape) and "
                 "left_out (name, reason)");
}

absl::Status Rewrite::mark_unsupported(PlannedTensor& planned) const {
  if (!is_written(planned)) return absl::OkStatus();
  TFCKPT_ASSIGN_OR_RETURN(planned.left_out, destination_.why_unsupported(planned.result));
  planned.unsupported = !is_written(planned);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<PlannedTensor>> Rewrite::make_plan(TensorList& source) const {
  const Chosen chosen = choice_.of(source);
  TFCKPT_RETURN_IF_ERROR(chosen.status);
  for (const std::string& warning : chosen.warnings) internal::warn(warning);

  std::vector<PlannedTensor> plan;
  plan.reserve(source.tensors.size());
  PlannedTensor* graph = nullptr;
  for (LazyTensor& tensor : source.tensors) {
    const char* const why = chosen.left_out[plan.size()];
    plan.push_back({source.checkpoint().name(plan.size()), tensor, why != nullptr ? why : ""});
    if (is_object_graph(tensor)) graph = &plan.back();
  }
  // The graph is part of a checkpoint's structure, so only --exclude applies to it.
  const bool is_structure = graph != nullptr && destination_.format() == Format::kCheckpoint &&
                            !choice_.selection.excludes(graph->result.name);
  if (is_structure) graph->left_out = "not selected";
  select_tied_names(source, choice_.selection, plan);
  TFCKPT_RETURN_IF_ERROR(transposes_.apply(source, plan));
  TFCKPT_RETURN_IF_ERROR(casts_.apply(source, plan));
  TFCKPT_RETURN_IF_ERROR(renames_.apply(source, plan));
  for (PlannedTensor& planned : plan) TFCKPT_RETURN_IF_ERROR(mark_unsupported(planned));

  if (is_structure) graph->left_out.clear();
  if (graph != nullptr && is_written(*graph) && is_object_graph(graph->result)) {
    TFCKPT_RETURN_IF_ERROR(annotate(update_object_graph(plan, *graph), source.path()));
    if (!is_written(*graph)) {
      internal::warn("leaving out the object graph, because ", graph->left_out,
                     "; tf.train.Checkpoint will not find the tensors by their objects");
    }
    TFCKPT_RETURN_IF_ERROR(mark_unsupported(*graph));
  }
  return plan;
}

absl::Status Rewrite::check_plan(const std::vector<PlannedTensor>& plan) const {
  if (const std::string list = list_unsupported(plan); !list.empty() && !skip_unsupported_) {
    const bool castable = std::any_of(plan.begin(), plan.end(), [](const PlannedTensor& planned) {
      return planned.unsupported && is_floating(planned.result.dtype) &&
             dtype_size(planned.result.dtype) < 4;
    });
    return absl::FailedPreconditionError(absl::StrCat(
        destination_.path, " cannot take ", list, "\nPass --skip-unsupported to write the rest",
        castable ? ", or --cast float32 to widen small floats." : "."));
  }
  // An object graph is of no use alone.
  const auto counts = [&](const PlannedTensor& planned) {
    return is_written(planned) && (plan.size() == 1 || !is_object_graph(planned.result) ||
                                   matches_any(choice_.selection.include, planned.result.name));
  };
  if (!plan.empty() && std::none_of(plan.begin(), plan.end(), counts)) {
    return absl::FailedPreconditionError("no tensor is left to write to " + destination_.path);
  }
  return check_new_names(plan, destination_.format());
}

void Rewrite::note_losses(const TensorList& source, const std::vector<PlannedTensor>& plan,
                          Console& console) const {
  if (const std::string list = list_unsupported(plan); !list.empty() && !dry_run_) {
    console.warn("leaving out " + list);
  }
  const std::optional<std::string> graph = graph_file_of(source.path());
  if (graph && source.path() != destination_.path) {
    console.note("the graph in " + *graph + " is not carried over");
  }
  uint64_t merged = 0;
  for (const PlannedTensor& planned : plan)
    merged += is_written(planned) && planned.result.slices > 1;
  if (merged > 0) console.note("merging the slices of " + count_of(merged, "partitioned tensor"));
}

absl::Status Rewrite::run(TensorList source, Origin origin, Console& console) const {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<PlannedTensor> plan, make_plan(source));
  TFCKPT_RETURN_IF_ERROR(check_plan(plan));
  note_losses(source, plan, console);
  Destination destination = destination_;
  destination.take_metadata(metadata_with_ties(source, plan), console);
  // Writing uses up the plan, so the report is made first and printed afterwards.
  std::ostringstream report;
  json_ ? print_json(plan, origin.paths, report) : print_text(plan, report);

  if (!dry_run_) {
    origin.unchanged = origin.paths.size() == 1 && transposes_.empty() &&
                       changes_nothing(plan, source.checkpoint());
    std::vector<LazyTensor> results = results_of(std::move(plan), std::move(source.tensors));
    TFCKPT_RETURN_IF_ERROR(destination.write(std::move(results), origin, console));
  }
  console.out() << report.str();
  return absl::OkStatus();
}

void Rewrite::print_text(const std::vector<PlannedTensor>& plan, std::ostream& out) const {
  if (dry_run_) {
    Table table({{"NAME"}, {"NEW NAME"}, {"RESULT"}});
    for (const PlannedTensor& planned : plan) {
      const bool written = planned.left_out.empty();
      table.add_row(
          {std::string(planned.source_name),
           written && planned.result.name != planned.source_name ? planned.result.name : "",
           written ? planned.result.type() : "left out: " + planned.left_out});
    }
    table.print(out);
  }
  const auto written = static_cast<size_t>(std::count_if(plan.begin(), plan.end(), is_written));
  out << (dry_run_ ? "\nWould write " : "Wrote ") << count_of(written, "tensor") << " ("
      << format_bytes(written_bytes(plan)) << ") to "
      << (destination_.format() == Format::kCheckpoint ? "the checkpoint " : "")
      << printable(destination_.path);
  if (written < plan.size()) out << ", leaving out " << format_count(plan.size() - written);
  out << ".\n";
}

void Rewrite::print_json(const std::vector<PlannedTensor>& plan,
                         const std::vector<std::string>& sources, std::ostream& out) const {
  JsonPrinter json(out);
  json.begin_object().key("sources").value(Json::array_of(sources));
  json.key("path").value(destination_.path);
  json.key("dry_run").value(dry_run_);
  json.key("bytes").value(written_bytes(plan));
  json.key("tensors").begin_array();
  for (const PlannedTensor& planned : plan) {
    if (!is_written(planned)) continue;
    json.value(Json::object()
                   .set("name", planned.result.name)
                   .set("source_name", planned.source_name)
                   .set("dtype", dtype_name(planned.result.dtype))
                   .set("shape", Json::array_of(planned.result.shape)));
  }
  json.end().key("left_out").begin_array();
  for (const PlannedTensor& planned : plan) {
    if (is_written(planned)) continue;
    json.value(Json::object().set("name", planned.source_name).set("reason", planned.left_out));
  }
  json.end().end();
}

}  // namespace tfckpt::cli
