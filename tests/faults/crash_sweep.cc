#include "faults/crash_sweep.h"

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

// An operation without the step or the random digits of its path.
std::string role_of(FileOperation operation) {
  for (const char* role : {"ledger", "lock", "data", "index", "meta", "checkpoint"}) {
    if (absl::StrContains(operation.path, role)) {
      operation.path = role;
      break;
    }
  }
  return operation.to_string();
}

absl::Status with_crash(const absl::Status& status, const std::string& crash,
                        const SimulatedDisk& disk) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(crash, ", which left\n", disk.to_string(), "then: ", status.message())};
}

absl::Status expect_one_of(const absl::StatusOr<std::string>& found,
                           const std::set<std::string>& allowed) {
  if (!found.ok() || allowed.count(*found) != 0) return found.status();
  return absl::InternalError(
      absl::StrCat("got \"", *found, "\", not \"", absl::StrJoin(allowed, "\" or \""), "\""));
}

}  // namespace

Recording record(SimulatedFileSystem& fs, const std::function<absl::Status()>& operation,
                 const std::string& dropped_sync) {
  Recording recording;
  std::mutex mutex;
  std::string last_change = "nothing";
  fs.set_hook([&](const FileOperation& next) -> std::optional<Fault> {
    if (!next.changes_disk()) return std::nullopt;
    const std::lock_guard lock(mutex);
    recording.moments.push_back({fs.disk(), "before " + next.to_string()});
    std::string role = role_of(next);
    // No sync is for the sake of temporary files, so which of them were left names none.
    const bool tidies =
        next.kind == FileOperation::kRemove && absl::StrContains(next.path, ".tfckpt-tmp-");
    if (next.kind > FileOperation::kSyncDirectory && !tidies) last_change = role;
    if (!next.is_sync()) return std::nullopt;
    // An ancestor is synced for the same reason whatever came before.
    const bool of_ancestor =
        absl::StartsWith(kRunDirectory, next.path) && next.path != kRunDirectory;
    if (next.kind == FileOperation::kSyncDirectory && !of_ancestor) role += " after " + last_change;
    recording.syncs.insert(role);
    return role == dropped_sync ? std::optional(Fault{}) : std::nullopt;
  });
  recording.status = operation();
  fs.clear_faults();
  recording.moments.push_back({fs.disk(), "after the end", recording.status.ok()});
  return recording;
}

absl::Status CrashSweep::run(const Scenario& scenario) {
  Job job(features, {}, path);
  scenario.configure(job.trainer.options);
  TFCKPT_RETURN_IF_ERROR(scenario.prepare(job));
  // Without directory sync the earlier saves count only once some time has passed.
  if (!features.directory_sync) job.fs->put("/time has passed", "");
  TFCKPT_RETURN_IF_ERROR(
      expect_one_of(recover(scenario, features, job.fs->disk(), path), {scenario.before}));

  std::set<std::string> undone(scenario.halfway.begin(), scenario.halfway.end());
  undone.insert(scenario.before);
  const auto operation = [&] { return scenario.operation(job); };
  return check(scenario, record(*job.fs, operation, dropped_sync), undone, scenario.after, true);
}

absl::Status CrashSweep::check(const Scenario& scenario, const Recording& recording,
                               const std::set<std::string>& undone, const std::string& done,
                               bool first) {
  TFCKPT_RETURN_IF_ERROR(recording.status);
  syncs.insert(recording.syncs.begin(), recording.syncs.end());
  std::map<uint64_t, absl::StatusOr<std::string>> results;
  for (const Moment& moment : recording.moments) {
    std::set<std::string> allowed = {done};
    if (!moment.acknowledged || !features.directory_sync)
      allowed.insert(undone.begin(), undone.end());

    std::vector<SimulatedDisk> disks = moment.disk.power_cut_outcomes(outcome_limit);
    disks.push_back(moment.disk);
    for (const SimulatedDisk& disk : disks) {
      const bool killed = &disk == &disks.back();
      const auto [result, is_new] = results.emplace(disk.fingerprint(), "");
      if (is_new) {
        result->second = recover(scenario, features, disk, path);
        ++states;
      }
      absl::Status status = expect_one_of(result->second, allowed);
      if (status.ok() && first) {
        // What a killed process had not synced is still at risk, however it looks.
        const bool due = killed ? kill_stride != 0 && ++kills_ % kill_stride == 0
                                : is_new && cut_stride != 0 && ++cuts_ % cut_stride == 0;
        if (due) status = sweep_recovery(scenario, disk, allowed);
      }
      TFCKPT_RETURN_IF_ERROR(
          with_crash(status, (killed ? "a kill " : "a power cut ") + moment.description, disk));
    }
  }
  return absl::OkStatus();
}

// A new process resumes from `disk` and saves the next step, which is often the one that
// was interrupted. Until that returns, what the first crash allowed is still allowed.
absl::Status CrashSweep::sweep_recovery(const Scenario& scenario, const SimulatedDisk& disk,
                                        const std::set<std::string>& undone) {
  // That step is finite, and so rightly releases the last finite checkpoint.
  Scenario then = scenario;
  then.kept.clear();
  Job job(features, disk, path);
  scenario.configure(job.trainer.options);
  const auto resume_and_save = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const RestoreReport report, job.trainer.start());
    return job.trainer.save(report.step + 1);
  };
  const Recording recording = record(*job.fs, resume_and_save, dropped_sync);
  TFCKPT_ASSIGN_OR_RETURN(const std::string done, recover(then, features, job.fs->disk(), path));
  return check(then, recording, undone, done, false);
}

}  // namespace tfckpt::test
