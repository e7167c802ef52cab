// Brings the mirror up to the local run, a round at a time.
//
// There is no queue. Each round compares the two runs as they are, so a restart, an outage and a
// slow link are all caught up in the same way. It copies the newest checkpoint and then one other
// that is missing, so that neither kind waits for ever behind the other. It holds only those two
// open.

#ifndef TFCKPT_SAVER_MIRROR_SENDER_H_
#define TFCKPT_SAVER_MIRROR_SENDER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "saver/mirror/held_checkpoint.h"
#include "saver/mirror/merge.h"
#include "saver/mirror/run_pair.h"

namespace tfckpt::internal {

// What a round needs of the Saver, which goes on saving beside it.
class SenderHost {
 public:
  struct News {
    // The checkpoints that were saved since the last look.
    std::vector<std::string> saved;
    // The step of this job's first save, unless it restored before that.
    std::optional<int64_t> first_blind_step;
  };

  virtual ~SenderHost() = default;
  // Waits until no local commit is under way.
  virtual News begin_look() = 0;
  // Whether one has begun since begin_look().
  virtual bool local_has_changed() const = 0;
  // Cancelled if the round is to end.
  virtual absl::Status note_progress() = 0;
  virtual void note_mirrored(int64_t step) = 0;
};

class Sender {
 public:
  Sender(RunPair& pair, SenderHost& host, RetentionPolicy retention, bool allow_earlier_step)
      : pair_(pair),
        host_(host),
        retention_(std::move(retention)),
        allow_earlier_step_(allow_earlier_step) {}

  // Gives whether it has done all that it can. Cancelled if it should just be run again.
  absl::StatusOr<bool> run_round();

  // Whether the last round failed because the mirror is another job's.
  bool is_shut_out() const { return shut_out_ || pair_.taken_over(); }
  // Why a checkpoint that belongs in the mirror cannot go there, as of the last round; or OK.
  const absl::Status& obstacle() const { return obstacle_; }
  // Whether the local ledger has been changed from outside since the last round. Call it only
  // between rounds.
  bool has_missed_annotation() const;

 private:
  struct Round;

  absl::StatusOr<Run> look_at_local();
  absl::Status check_before_taking_over();
  absl::Status check_may_write(const Run& local, const Run& mirror);
  void carry_back(const Round& round);
  void recall_sent_files(const Round& round);
  absl::Status choose(Round& round);
  absl::StatusOr<bool> is_wanted(const Round& round, const CheckpointRecord& record);
  absl::StatusOr<std::optional<HeldCheckpoint>> hold(const Round& round, const std::string& name);
  absl::StatusOr<bool> send(Round& round, const HeldCheckpoint& checkpoint);
  absl::StatusOr<Change> plan(Round& round, const Run& mirror);
  void note_damage(const std::string& name, const absl::Status& damage);

  RunPair& pair_;
  SenderHost& host_;
  const RetentionPolicy retention_;
  const bool allow_earlier_step_;
  std::optional<int64_t> first_blind_step_;
  // Local checkpoints that are not tried again until they have been saved again.
  std::map<std::string, absl::Status> damaged_;
  std::string ledger_seen_;
  // The files of the checkpoint `sent_name_`.
  SentFiles sent_;
  std::string sent_name_;
  absl::Status obstacle_;
  bool shut_out_ = false;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_SENDER_H_
