#include "faults/scenarios.h"

#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "faults/survey.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

std::string in_run(const std::string& name) { return absl::StrCat(kRunDirectory, "/", name); }

template <int kCount>
void keep_last(SaverOptions& options) {
  options.max_to_keep = kCount;
}

void keep_by_every_rule(SaverOptions& options) {
  options.max_to_keep = 1;
  options.keep_checkpoint_every_n_steps = 4;
  options.keep_best = {{"loss", 1, Best::kLowest}};
  options.write_meta_graph = true;
}

SaveOptions with_loss(double loss, bool pin = false) { return {{{"loss", loss}}, pin}; }

absl::Status nothing(Job& /*job*/) { return absl::OkStatus(); }

absl::Status three_steps(Job& job) {
  TFCKPT_RETURN_IF_ERROR(job.trainer.start().status());
  return job.trainer.train(1, 3);
}

// Three steps, and then `meddle` while no process runs.
std::function<absl::Status(Job&)> three_steps_then(void (*meddle)(SimulatedFileSystem&)) {
  return [meddle](Job& job) {
    TFCKPT_RETURN_IF_ERROR(three_steps(job));
    job.trainer.stop();
    meddle(*job.fs);
    return absl::OkStatus();
  };
}

std::function<absl::Status(Job&)> save_step(int64_t step, int attempt = 0,
                                            const SaveOptions& options = {}) {
  return [=](Job& job) -> absl::Status {
    const absl::Status started =
        job.trainer.running() ? absl::OkStatus() : job.trainer.start().status();
    if (started.ok()) return job.trainer.save(step, attempt, options);
    job.trainer.stop();
    return started;
  };
}

// Step 3 is the last finite one.
absl::Status three_steps_and_nan(Job& job) {
  TFCKPT_RETURN_IF_ERROR(three_steps(job));
  return job.trainer.save(4, 0, with_loss(NAN));
}

absl::Status rewind_to_first(Job& job) {
  return job.trainer.saver().rewind_to(job.trainer.prefix(1)).status();
}

absl::Status three_steps_and_rewind(Job& job) {
  TFCKPT_RETURN_IF_ERROR(three_steps(job));
  return rewind_to_first(job);
}

absl::Status five_ranked_steps(Job& job) {
  job.trainer.options.max_to_keep = 0;
  TFCKPT_RETURN_IF_ERROR(job.trainer.start().status());
  for (int step = 1; step <= 5; ++step) {
    TFCKPT_RETURN_IF_ERROR(job.trainer.save(step, 0, with_loss(step == 2 ? 2 : 9, step == 1)));
  }
  job.trainer.stop();
  job.trainer.options.max_to_keep = 1;
  return absl::OkStatus();
}

// The process dies between its commit and the sync that would make that durable.
absl::Status killed_at_sixth_commit(Job& job) {
  TFCKPT_RETURN_IF_ERROR(five_ranked_steps(job));
  TFCKPT_RETURN_IF_ERROR(job.trainer.start().status());
  job.fs->set_hook([&](const FileOperation& next) {
    if (next.kind == FileOperation::kRename && next.path == in_run("checkpoint")) {
      job.fs->stop_after(0);
    }
    return std::nullopt;
  });
  job.trainer.save(6, 0, with_loss(1)).IgnoreError();
  job.trainer.stop();
  job.fs->restart();
  return job.trainer.start().status();
}

template <int kStep>
absl::Status pin_step(Job& job) {
  return job.trainer.saver().pin(job.trainer.prefix(kStep));
}

void damage_third(SimulatedFileSystem& fs) {
  for (const std::string& file : fs.names(kRunDirectory)) {
    // Any shards before these are shared with the earlier checkpoints.
    if (file == "m-3.data-00000-of-00001" || file == "m-3.data-00001-of-00002" ||
        file == "m-3.data-00002-of-00004") {
      fs.overwrite(in_run(file), 400, "damage");
    }
  }
}

void lose_hidden_files(SimulatedFileSystem& fs) {
  for (const std::string& file : fs.names(kRunDirectory)) {
    if (file.front() == '.') fs.erase(in_run(file));
  }
}

void lose_state_file(SimulatedFileSystem& fs) { fs.erase(in_run("checkpoint")); }

void name_second_in_state_file(SimulatedFileSystem& fs) {
  fs.put(in_run("checkpoint"), "model_checkpoint_path: \"m-2\"\n");
}

absl::Status repair_state(Job& job) {
  return repair_checkpoint_state(kRunDirectory, {"checkpoint", job.fs}).status();
}

absl::Status annotate_second(Job& job) {
  return annotate_checkpoint(job.trainer.prefix(2), {{{"loss", 7}}, true}, {"checkpoint", job.fs});
}

// The process dies with its commit announced, which would have given up step 2.
absl::Status killed_before_fourth_commit(Job& job) {
  TFCKPT_RETURN_IF_ERROR(three_steps(job));
  job.fs->set_hook([&](const FileOperation& next) {
    if (next.kind == FileOperation::kRename && next.path == in_run("m-4.index"))
      job.fs->stop_after(0);
    return std::nullopt;
  });
  job.trainer.save(4).IgnoreError();
  job.trainer.stop();
  job.fs->restart();
  return absl::OkStatus();
}

void leave_alone(SimulatedFileSystem& /*fs*/) {}

absl::Status prune_to_one(Job& job) {
  PruneOptions options;
  options.file_system = job.fs;
  options.max_to_keep = 1;
  return prune_checkpoints(kRunDirectory, options).status();
}

absl::Status rewind_from_outside(Job& job) {
  return rewind_to_checkpoint(job.trainer.prefix(1), {"checkpoint", job.fs});
}

absl::Status check_whole(const Job& job, const Scenario& scenario, const std::string& prefix) {
  if (prefix == in_run(scenario.damaged)) return absl::OkStatus();
  TFCKPT_ASSIGN_OR_RETURN(const std::string version, stored_version(job.fs, prefix));
  return version != "mixture" ? absl::OkStatus() : absl::InternalError(prefix + " is a mixture");
}

absl::Status check_as_left(const Job& job, const Scenario& scenario) {
  for (const std::string& file : job.fs->names(kRunDirectory)) {
    // The variables are the same at each step, and so is the graph.
    if (absl::EndsWith(file, ".meta") &&
        job.fs->get(in_run(file)) != job.fs->get(in_run("m-1.meta"))) {
      return absl::InternalError(file + " is damaged");
    }
    if (!absl::EndsWith(file, ".index")) continue;
    TFCKPT_RETURN_IF_ERROR(check_whole(job, scenario, in_run(file.substr(0, file.size() - 6))));
  }
  if (!scenario.kept.empty())
    TFCKPT_RETURN_IF_ERROR(check_whole(job, scenario, in_run(scenario.kept)));
  if (!job.fs->get(in_run("checkpoint"))) return absl::OkStatus();
  TFCKPT_ASSIGN_OR_RETURN(CheckpointState state,
                          get_checkpoint_state(kRunDirectory, {"checkpoint", job.fs}));
  state.all_model_checkpoint_paths.push_back(state.model_checkpoint_path);
  for (const std::string& prefix : state.all_model_checkpoint_paths) {
    if (!job.fs->get(prefix + ".index")) return absl::InternalError(prefix + " is listed but gone");
  }
  return absl::OkStatus();
}

}  // namespace

Job::Job(const FileSystemFeatures& features, SimulatedDisk disk, SavePath path)
    : fs(std::make_shared<SimulatedFileSystem>(features, std::move(disk))),
      trainer(fs, in_run("m"), path) {
  // So that the operations come in the same order at each run.
  trainer.options.transfer.max_threads = 1;
}

const std::vector<Scenario>& scenarios() {
  static const std::vector<Scenario> all = {
      {"FirstSave", keep_last<5>, nothing, save_step(1), "fresh -> 99*", "1 -> 1 99*"},
      {"LaterSave", keep_last<5>, three_steps, save_step(4, 0, with_loss(0.5, true)),
       "3 -> 1 2 3 99*", "4 -> 1 2 3 4p=0.5 99*"},
      {"PruningTheOnlyOther", keep_last<1>, three_steps, save_step(4), "3 -> 99*", "4 -> 99*"},
      {"PruningSeveral", keep_by_every_rule, five_ranked_steps, save_step(6, 0, with_loss(1)),
       "5 -> [1p=9] [2=2] [4=9] 99*", "6 -> [1p=9] [4=9] [6=1] 99*"},
      {"SaveOverTheNewest", keep_last<2>, three_steps, save_step(3, 1), "3 -> 3 99*",
       "3' -> 3' 99*"},
      {"SaveWhileNan",
       keep_last<1>,
       three_steps_and_nan,
       save_step(5, 0, with_loss(NAN)),
       "4 -> 99*",
       "5 -> 99*",
       {},
       {},
       "m-3"},
      {"Rewind", keep_last<3>, three_steps, rewind_to_first, "3 -> 2 3 99*", "1 -> 1 [2] [3] 99*"},
      {"SaveOverOneLeftByARewind",
       keep_last<3>,
       three_steps_and_rewind,
       save_step(2, 1),
       "1 -> 1 [2] [3] 99*",
       "2' -> 1 2' [3] 99*",
       {"1 -> 1 [2'] [3] 99*"}},
      {"SaveOverADamagedOne",
       keep_last<3>,
       three_steps_then(damage_third),
       save_step(3, 1),
       "2 -> 1 2 [3!] 99*",
       "3' -> 2 3' 99*",
       {"2 -> 1 2 [3'] 99*"},
       "m-3"},
      {"Pin", keep_last<3>, three_steps, pin_step<1>, "3 -> 2 3 99*", "3 -> [1p] 2 3 99*"},
      {"PinAfterAKill",
       keep_by_every_rule,
       killed_at_sixth_commit,
       pin_step<4>,
       "6 -> [1p=9] [4=9] [6=1] 99*",
       "6 -> [1p=9] [4p=9] [6=1] 99*",
       {"5 -> [1p=9] [2=2] [4=9] 99*"}},
      {"SaveWithoutALedger", keep_last<3>, three_steps_then(lose_hidden_files), save_step(4),
       "3 -> 2 3 99*", "4 -> 3 4 99*"},
      {"SaveWithoutAStateFile", keep_last<3>, three_steps_then(lose_state_file), save_step(4),
       "3 -> 2 3 99*", "4 -> 3 4 99*"},
      {"SaveAfterAnEdit", keep_last<3>, three_steps_then(name_second_in_state_file), save_step(4),
       "2 -> [1] 2 [3] 99*", "4 -> [1] 2 [3] 4 99*"},
      {"Repair", keep_last<3>, three_steps_then(lose_state_file), repair_state, "3 -> 2 3 99*",
       "3 -> 2 3 99*"},
      {"Annotate", keep_last<2>, three_steps, annotate_second, "3 -> 3 99*", "3 -> [2p=7] 3 99*"},
      {"AnnotateAfterAKill", keep_last<2>, killed_before_fourth_commit, annotate_second,
       "3 -> 3 99*", "3 -> [2p=7] 3 99*"},
      {"Prune", keep_last<5>, three_steps_then(leave_alone), prune_to_one, "3 -> 1 2 3 99*",
       "3 -> 3 99*"},
      {"RewindFromOutside", keep_last<3>, three_steps_then(leave_alone), rewind_from_outside,
       "3 -> 2 3 99*", "1 -> 1 [2] [3] 99*"},
  };
  return all;
}

absl::StatusOr<std::string> save_once_more(Job& job) {
  TFCKPT_RETURN_IF_ERROR(job.trainer.save(99));
  const std::vector<std::string> strays = stray_files(job.fs->names(kRunDirectory));
  if (!strays.empty()) return absl::InternalError("left over: " + absl::StrJoin(strays, ", "));
  return survey(job.fs, kRunDirectory);
}

absl::StatusOr<std::string> recover(const Scenario& scenario, const FileSystemFeatures& features,
                                    SimulatedDisk disk, SavePath path) {
  Job job(features, std::move(disk), path);
  scenario.configure(job.trainer.options);
  TFCKPT_RETURN_IF_ERROR(check_as_left(job, scenario));
  TFCKPT_ASSIGN_OR_RETURN(const RestoreReport report, job.trainer.start());
  const std::string resumed = report.prefix.empty() ? "fresh" : job.trainer.model().version();
  TFCKPT_ASSIGN_OR_RETURN(const std::string held, save_once_more(job));
  return absl::StrCat(resumed, " -> ", held);
}

}  // namespace tfckpt::test
