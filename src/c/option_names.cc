#include "c/option_names.h"

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace tfckpt::c {
namespace {

// From text such as "2,0,1".
std::vector<int> axes_of(Option& option) {
  std::string text;
  option.get(text);
  std::vector<int> axes;
  if (text.empty()) return axes;
  for (const absl::string_view axis : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(axis, &axes.emplace_back())) {
      option.refuse("axes such as \"2,0,1\", or \"\" to reverse them");
    }
  }
  return axes;
}

void offer(Option& option, TransferOptions& to) {
  option.set("max_threads", to.max_threads);
  option.set("direct_io", to.direct_io);
}

void offer(Option& option, Renaming& to) {
  if (option.is("rename:")) option.get(to.names[option.key()]);
  if (option.is("rename_scope:")) option.get(to.scopes.emplace_back(option.key(), "").second);
  if (option.is("rename_pattern:")) option.get(to.patterns.emplace_back(option.key(), "").second);
}

void offer(Option& option, Mapping& to) {
  option.within("mapping.", [&] {
    option.set("scope", to.scope);
    offer(option, to.rename);
    option.set("dots", to.dots);
    if (option.is("transpose:")) to.transposes.push_back({option.key(), axes_of(option)});
    option.set("ignore", to.ignore);
  });
}

// All of RestoreOptions but `transfer`, for which a saver has its own.
void offer_matching(Option& option, RestoreOptions& to) {
  option.set("allow_missing", to.allow_missing);
  option.set("allow_shape_mismatch", to.allow_shape_mismatch);
  option.set("cast_floats", to.cast_floats);
  option.set("all_or_nothing", to.all_or_nothing);
  offer(option, to.rename);
  option.set("exclude", to.exclude);
  if (option.is("transpose:")) to.transforms.emplace_back(option.key(), transpose(axes_of(option)));
  if (option.is("copy_overlap")) option.get(to.transforms.emplace_back("", copy_overlap()).first);
  offer(option, to.mapping);
}

void offer_retention(Option& option, SaverOptions& to) {
  option.set("max_to_keep", to.max_to_keep);
  option.set("keep_checkpoint_every_n_hours", to.keep_checkpoint_every_n_hours);
  option.set("keep_checkpoint_every_n_steps", to.keep_checkpoint_every_n_steps);
  for (const Best best : {Best::kLowest, Best::kHighest}) {
    if (option.is(best == Best::kLowest ? "keep_lowest:" : "keep_highest:")) {
      option.get(to.keep_best.emplace_back(KeepBest{option.key(), 0, best}).count);
    }
  }
  option.set("hold_until_metric", to.hold_until_metric);
  option.set("max_held", to.max_held);
  if (option.is("on_nan")) {
    to.on_nan = static_cast<OnNan>(option.choice({"keep_last_finite", "refuse", "ignore"}));
  }
  option.set("allow_nan", to.allow_nan);
}

void offer(Option& option, SaveSchedule& to) {
  option.set("every_steps", to.every_steps);
  option.set("every_secs", to.every_secs);
  option.set("max_overhead", to.max_overhead);
  option.set("min_secs", to.min_secs);
  option.set("max_secs", to.max_secs);
}

}  // namespace

void offer(Option& option, OpenOptions& to) {
  SaverOptions& saver = to.saver;
  offer_retention(option, saver);
  offer(option, saver.schedule);
  if (option.is("metadata:")) option.get(saver.metadata[option.key()]);
  option.set("mirror", saver.mirror);
  option.set("resume_without_mirror", saver.resume_without_mirror);
  option.set("mirror_timeout_secs", saver.mirror_timeout_secs);
  option.set("pad_step_number", saver.pad_step_number);
  option.set("save_relative_paths", saver.save_relative_paths);
  option.set("latest_filename", saver.latest_filename);
  option.set("write_object_graph", saver.write_object_graph);
  option.set("write_meta_graph", saver.write_meta_graph);
  option.set("alignment", saver.alignment);
  option.set("snapshot_budget_bytes", saver.snapshot_budget_bytes);
  offer(option, saver.transfer);
  option.set("allow_unused", saver.allow_unused);
  option.set("allow_earlier_step", saver.allow_earlier_step);
  option.set("init_from", saver.init_from);
  option.within("init.", [&] { offer_matching(option, saver.init_options); });
  option.within("resume.", [&] { offer_matching(option, to.resume); });
}

void offer(Option& option, SaveOptions& to) {
  if (option.is("metric:")) option.get(to.metrics[option.key()]);
  if (option.is("metadata:")) option.get(to.metadata[option.key()]);
  option.set("pin", to.pin);
}

void offer(Option& option, RestoreOptions& to) {
  offer_matching(option, to);
  offer(option, to.transfer);
}

void offer(Option& option, SafetensorsOptions& to) {
  offer(option, to.mapping);
  option.set("weights_only", to.weights_only);
  if (option.is("float_dtype")) {
    std::string name;
    option.get(name);
    to.float_dtype = dtype_from_name(name);
    if (!to.float_dtype) option.refuse("a dtype's name, such as \"bfloat16\"");
  }
  option.set("max_shard_bytes", to.max_shard_bytes);
  if (option.is("metadata:")) option.get(to.metadata[option.key()]);
  offer(option, to.transfer);
}

void offer(Option& option, ReaderOptions& to) {
  option.set("latest_filename", to.latest_filename);
  offer(option, to.transfer);
}

void offer(Option& option, DirectoryOptions& to) {
  option.set("latest_filename", to.latest_filename);
}

void offer(Option& option, AnnotateOptions& to) {
  if (option.is("metric:")) option.get(to.annotation.metrics[option.key()]);
  option.set("pin", to.annotation.pin);
  option.set("unpin", to.unpin);
  offer(option, to.directory);
}

void offer(Option& option, SummaryWriterOptions& to) {
  option.set("flush_secs", to.flush_secs);
  option.set("max_pending_bytes", to.max_pending_bytes);
  option.set("wait_when_full", to.wait_when_full);
  option.set("filename_suffix", to.filename_suffix);
}

}  // namespace tfckpt::c
