// Saves a training run's checkpoints and resumes from them.

#ifndef TFCKPT_SAVER_H_
#define TFCKPT_SAVER_H_

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/history.h"
#include "tfckpt/path.h"
#include "tfckpt/process_group.h"
#include "tfckpt/restorer.h"
#include "tfckpt/save_schedule.h"
#include "tfckpt/transfer.h"
#include "tfckpt/variables.h"

namespace tfckpt {

namespace internal {
class SnapshotGate;
}  // namespace internal

// A save that has committed.
struct SaveReport {
  std::string prefix;
  int64_t step = 0;
  TransferStats stats;
};

// What a save does when a tensor or a metric has turned NaN; see SaverOptions::on_nan.
enum class OnNan {
  // Save, warn once, and keep the last checkpoint from before until a save is finite again.
  kKeepLastFinite,
  // Fail the save with FailedPrecondition, and remove its data.
  kRefuse,
  // Do not look.
  kIgnore,
};

// How a run is saved, kept and resumed. Saver::open copies them.
struct SaverOptions {
  // How many of the most recent checkpoints to keep and list in the state file; 0 for all.
  //
  // A checkpoint stays while this or any rule below wants it, and the newest always. What a rule
  // has kept also stays through later jobs that lack the rule. Only checkpoints of this prefix and
  // directory that the run has a record of are deleted. A damaged one takes no slot, and is left
  // for you to delete.
  int max_to_keep = 5;
  // Keep one for good every so many hours, as CheckpointManager does; 0 for none.
  double keep_checkpoint_every_n_hours = 0;
  // Keep for good those whose step is a multiple of this; 0 for none.
  int64_t keep_checkpoint_every_n_steps = 0;
  // Keep the best by a metric, which comes from SaveOptions::metrics or annotate_checkpoint().
  std::vector<KeepBest> keep_best;

  // Write steps with eight digits: "model.ckpt-00000300".
  bool pad_step_number = false;
  // If false, an absolute prefix is recorded as such, as TensorFlow 1 did.
  bool save_relative_paths = true;
  // The state file's name. Savers that share a directory each need their own.
  std::string latest_filename = "checkpoint";

  // Anything that CheckpointReader::open takes, for the first values of a run that has no
  // checkpoint of its own, here or in the mirror. Its step and its bookkeeping are not taken.
  std::string init_from;
  // How `init_from` is restored.
  RestoreOptions init_options;
  // Resume even if the checkpoint has tensors that no variable takes. The next
  // saves drop them.
  bool allow_unused = false;
  // Accept a step below the newest. Later checkpoints then fare as after rewind_to().
  bool allow_earlier_step = false;

  // Write object-based checkpoints, for tf.train.Checkpoint; see object_graph.h.
  bool write_object_graph = false;
  // Write a variables-only `.meta` beside each checkpoint, for import_meta_graph.
  bool write_meta_graph = false;
  // Every tensor starts at a multiple of this. 64 suits CheckpointReader::map_tensor.
  size_t alignment = 1;

  // The most host memory that a background save may hold, strings apart. It is kept for the next.
  // What does not fit is written while the caller waits, as is all, with a warning, if the memory
  // cannot be had.
  uint64_t snapshot_budget_bytes = (std::numeric_limits<uint64_t>::max)();
  // Called after each commit, on the thread that made it. It must not call the Saver,
  // nor throw in a group.
  std::function<void(const SaveReport&)> on_commit;
  TransferOptions transfer;

  // The ranks that save together, into a directory that they share. Every call of the Saver but the
  // const ones is then collective, its destructor included, and gives all ranks the same status. A
  // rank that cannot even allocate its message leaves the others waiting, so end the job on
  // ResourceExhausted.
  std::shared_ptr<ProcessGroup> group;
  // Refuse a save in which the ranks' copies of a replicated variable differ, as is always
  // done for strings and states. It also lets several ranks hold the same slice.
  bool check_replicas = false;

  std::shared_ptr<FileSystem> file_system;
  // Seconds since the Unix epoch, for timestamps; the system's if empty. It is called on
  // whichever thread commits. If given, it also times `schedule`, on the caller's thread.
  std::function<double()> clock;

  // A second directory, as a URL or a path, that follows this one in the background and is a whole
  // run by itself. It gets the checkpoints with their metrics, pins and rewinds, but no event files
  // or exports. `file_system` applies to it unless it is a URL. In a group, only rank 0 needs it.
  //
  // A slow mirror skips to the newest checkpoint, and catches up on the other kept ones later. The
  // files being copied stay open, so the local disk needs space for two checkpoints more than are
  // kept. Checksums are verified on the way. During an outage saves go on, one warning is logged,
  // and the mirror is tried again at most 20 seconds apart. A path on a disk that is not mounted
  // passes for an empty mirror, if its directory can be made.
  std::string mirror;
  // If the mirror cannot be reached, let restore_latest() take the newest local checkpoint. It
  // still never starts afresh. Should the mirror turn out to hold newer work, this job then never
  // writes there.
  bool resume_without_mirror = false;
  // wait() and the destructor give up on a mirror that has made no progress for so long.
  double mirror_timeout_secs = 300;

  // Hold each checkpoint for an evaluator, until annotate_checkpoint() has given it this metric.
  // The value NaN releases one unevaluated. What is held stays through a job that lacks this
  // option.
  std::string hold_until_metric;
  // The most that are held beyond `max_to_keep`. Past that the oldest goes, with a warning.
  int max_held = 10;

  // Stored in each checkpoint, such as a commit or a command line, and never restored. Keys and
  // values are any bytes, up to 16 MiB in all. In a group, rank 0's count.
  std::map<std::string, std::string> metadata = {};

  // What to do when a save finds that a tensor or a metric has turned NaN. Infinity never counts.
  // Give every rank the same.
  //
  // NaN is taken to be on purpose in a tensor that has held it since it was first saved (or in
  // `init_from`), and in a metric that has been NaN since the run's first save after step 0. So a
  // run that diverges before its first save gets no warning, unless it was a warm start. If NaN
  // that had stopped spreading reaches further tensors, the checkpoint before that is kept too, up
  // to three of them. A restart still resumes from the newest checkpoint; see RestoreReport::nan
  // and last_finite_checkpoint().
  OnNan on_nan = OnNan::kKeepLastFinite;
  // Patterns (see names.h) of further tensors and metrics that may be NaN. Name what gains NaN on
  // purpose, or its last finite checkpoint stays for good.
  std::vector<std::string> allow_nan = {};

  // When save_if_due() saves. By default, as often as 2% of the time pays for.
  SaveSchedule schedule = {};
};

// How far SaverOptions::mirror is behind.
struct MirrorStatus {
  // The newest step that is known to be safe in the mirror, and the newest on the local disk.
  std::optional<int64_t> mirrored_step;
  std::optional<int64_t> local_step;
  // The mirror has all that the local run keeps, its pins and rewinds included.
  bool caught_up = false;
  // Why the last attempt failed; OK once one has succeeded.
  absl::Status error;
  // The mirror has work that this job did not resume from, so this job has stopped writing there
  // and saves only locally. In a bucket the job that restored last has the mirror; on a file
  // system, the first to lock it.
  bool stopped = false;
};

// For one save.
struct SaveOptions {
  // Recorded with the checkpoint, for SaverOptions::keep_best and best_checkpoint().
  Metrics metrics;
  // Exempt it from retention until it is unpinned.
  bool pin = false;
  // Adds to SaverOptions::metadata, or overrides its keys, for this save alone.
  std::map<std::string, std::string> metadata = {};
};

// Stands for the copy that Saver::save_overlapped is taking. Destroying or
// replacing it waits as before_update() does, so dropping it is slow but safe.
class [[nodiscard]] TFCKPT_API OverlappedSave {
 public:
  // Stands for no save.
  OverlappedSave() = default;
  OverlappedSave(OverlappedSave&& other) noexcept = default;
  OverlappedSave& operator=(OverlappedSave&& other) noexcept;
  ~OverlappedSave();

  // Returns once the variables may change; at once if there is nothing to wait for.
  void before_update();

 private:
  friend class Saver;
  std::shared_ptr<internal::SnapshotGate> gate_;
};

// Owns the checkpoints "<prefix>-<step>" and the state file of their directory.
// Use it from one thread at a time, and not in a forked child.
//
// A save that fails leaves every earlier checkpoint whole. One save is in flight
// at a time: each call that saves or restores first waits for the one before. If
// that failed in the background, the next save or wait() returns its error, and
// that save still goes ahead. An exception from your code on the background thread is thrown
// by the next call that is not const, which then does nothing else.
class TFCKPT_API Saver {
 public:
  // Creates the directory and locks the prefix and the state file; deletes no checkpoint.
  // FailedPrecondition if another Saver holds either. If the directory is moved or deleted later,
  // the next save makes it again.
  //
  // A bucket has no locks, and the newest Saver wins: the older one gets Aborted at its next save.
  // So to look at a run there, use a Restorer or a CheckpointReader.
  static absl::StatusOr<Saver> open(const Variables& variables, PathView prefix,
                                    SaverOptions options = {});

  Saver(Saver&& other) noexcept;
  Saver& operator=(Saver&& other) noexcept;
  // Waits as wait() does, and logs a failure that nobody collected.
  ~Saver();

  // Restores the newest checkpoint that is not provably damaged. With none at all it gives step 0
  // and an empty prefix. A state file that is lost or garbled gets a warning, and the newest
  // complete checkpoint is taken. One that was edited counts as a rewind.
  //
  // It fails, rather than start afresh, if all checkpoints are damaged, one cannot be read, the
  // variables do not match (see SaverOptions::allow_unused), or the state file names only another
  // prefix. After a failure that changed variables, also a Restorer's, saves are refused until
  // those variables have been restored or another Saver is opened.
  //
  // With a mirror it takes the copy of the run that has gone on, or was rewound, since the two were
  // the same, and first copies a checkpoint of the mirror's to the local directory. If both have
  // gone on it takes the mirror's, with a warning, unless the local one got further through a job
  // that had not looked at the mirror: then it fails, and says how to choose. Of two copies with no
  // common past the higher step wins. It fails if the mirror cannot be read.
  absl::StatusOr<RestoreReport> restore_latest(const RestoreOptions& options = {});

  // Restores an earlier checkpoint of this run and durably makes it the latest.
  // Later ones are unlisted and never pruned. Each stays until the run saves its step
  // again, which only a pin prevents.
  absl::StatusOr<RestoreReport> rewind_to(PathView path, const RestoreOptions& options = {});

  // Saves, prunes, and returns the new prefix, which survives a power cut from then on. `step` is
  // stored as `global_step`; a variable of that name must equal it, and be an integer of 32 or 64
  // bits. The newest step may be saved again, and is then replaced atomically.
  //
  // InvalidArgument for a negative step. FailedPrecondition if it is below the newest checkpoint's,
  // or equals that of an older pinned one, or if another run has taken the directory's place, or if
  // it would replace the only finite checkpoint with NaN. After ResourceExhausted it may have
  // committed all the same.
  absl::StatusOr<std::string> save(int64_t step, const SaveOptions& options = {});

  // Copies the variables, and returns once they may change again. The rest
  // happens in the background.
  absl::Status save_async(int64_t step, const SaveOptions& options = {});

  // As save_async(), unless a save is in flight: then it skips, and returns false.
  absl::StatusOr<bool> try_save_async(int64_t step, const SaveOptions& options = {});

  // Call it after every step. If SaverOptions::schedule says so, it does as save_async() and gives
  // true. Otherwise it only reads a clock or counts. A step is not due twice in a row. A save that
  // failed makes the next call due, once. Ranks all pass the same step and get the same answer;
  // they exchange a few numbers about ten times a second.
  absl::StatusOr<bool> save_if_due(int64_t step, const SaveOptions& options = {});

  // Catches these signals for as long as the Saver lives. Once one has come, to any rank,
  // save_if_due() saves its step, waits as wait() does, and returns Cancelled, or else the error
  // that it met. No other call acts on it, so destroy the Saver before any long work that follows
  // the loop. A second signal, over half a second later, takes its default action. InvalidArgument
  // for a signal that cannot be caught.
  absl::Status stop_on_signals(const std::vector<int>& signals = {SIGTERM, SIGINT});

  // As save_async(), but copies in the background too, while the next forward and
  // backward passes only read the weights. Strings, states, resizable vectors and
  // tensors of up to 64 KiB are copied at once; see also Variables::mark_capture_at_once and
  // mark_capture_later.
  //
  //   OverlappedSave copy;
  //   for (...) {
  //     compute_gradients();
  //     copy.before_update();
  //     apply_gradients();
  //     if (due) { TFCKPT_ASSIGN_OR_RETURN(copy, saver.save_overlapped(step)); }
  //   }
  //
  // Each tensor in host memory is sampled before and after the copy, and the save
  // fails if that shows an update that did not wait. That can miss one to a few rows.
  absl::StatusOr<OverlappedSave> save_overlapped(int64_t step, const SaveOptions& options = {});

  // Waits until the save in flight, if any, has committed or failed. Then waits until the mirror,
  // if any, has caught up, has failed three times in a row, or has stalled for
  // SaverOptions::mirror_timeout_secs. An error of the mirror's leaves the local run whole, and
  // saving may go on.
  absl::Status wait();

  // As wait(), but leaves the mirror out.
  absl::Status wait_local();

  // Never waits. It has no steps without a mirror, or on a rank other than 0.
  MirrorStatus mirror_status() const;

  // True while a background save is at work.
  bool saving() const;

  // The last save that this Saver committed.
  std::optional<SaveReport> last_save() const;

  // Exempts a checkpoint of this run from retention, or subjects it again from the
  // next save. A pinned checkpoint is not saved over either, unless it is the newest.
  absl::Status pin(PathView path);
  absl::Status unpin(PathView path);

 private:
  friend class CheckpointSaverHook;
  class Impl;
  explicit Saver(std::unique_ptr<Impl> impl);
  // Whether save_if_due() would save, by what this rank alone knows. It is not collective.
  bool is_due_here(int64_t step);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tfckpt

#endif  // TFCKPT_SAVER_H_
