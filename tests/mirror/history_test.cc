// Trouble at every request of an upload, and random histories against a model.

#include <map>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mirror/mirrored_run.h"

namespace tfckpt::test {
namespace {

// After the cut the job either ends, which for the mirror is as if it was killed, or goes on.
void cut_at_every_request(MirrorKind kind, bool ends, SavePath path = SavePath::kSync) {
  constexpr Delivery kFates[] = {Delivery::kLost, Delivery::kReplyLost, Delivery::kLate};
  for (int64_t allowed = 0;; ++allowed) {
    bool was_cut = false;
    for (const Delivery fate : kFates) {
      if (kind == MirrorKind::kPath && fate != Delivery::kLost) continue;
      SCOPED_TRACE(absl::StrCat("cut after ", allowed, ", fate ", static_cast<int>(fate)));
      MirroredRun run(kind);
      auto job = run.machine("a", 0, path);
      job->options.max_to_keep = 1;
      ASSERT_OK(job->start());
      ASSERT_OK(train_and_wait(*job, 1, 1));
      run.link->first_failure = fate;
      run.link->requests_left = allowed;
      // A Trainer's own background save would wait for the mirror too.
      job->model().set(2, 0);
      ASSERT_OK(job->saver().save(2));
      await([&] {
        const MirrorStatus status = job->saver().mirror_status();
        return status.caught_up || !status.error.ok();
      });
      const bool acknowledged = job->saver().mirror_status().mirrored_step == 2;
      was_cut |= run.link->requests_left < 0;
      if (ends) job->stop();
      run.link->mend();
      if (ends) {
        job = run.machine("b", 0, path);
        job->options.max_to_keep = 1;
        ASSERT_OK(job->start());
        EXPECT_THAT(job->model().version(), ::testing::AnyOf("2", acknowledged ? "2" : "1"));
        ASSERT_OK(job->save(2, 1));
      }
      ASSERT_OK(job->saver().wait());
      run.bucket->deliver_late_requests();
      EXPECT_THAT(run.in_mirror(), ::testing::EndsWith(ends ? "2'*" : "2*"));
      ASSERT_OK(train_and_wait(*job, 3, 3));
      EXPECT_EQ(run.in_mirror(), "3*");
    }
    if (!was_cut) break;
  }
}

TEST_P(MirrorTest, AKillAtAnyRequestLeavesAWholeRun) { cut_at_every_request(GetParam(), true); }
TEST_P(MirrorTest, AnOutageAtAnyRequestIsCaughtUp) { cut_at_every_request(GetParam(), false); }

TEST_P(MirrorTest, RowsThatAreSharedSurviveAKillOrAnOutageAtAnyRequest) {
  for (const bool ends : {true, false})
    cut_at_every_request(GetParam(), ends, SavePath::kIncremental);
}

// Two machines take turns. The model knows what each place would resume, and counts the changes of
// the mirror, so that it can tell whether somebody else has written there since a disk last did.
class History {
 public:
  History(MirrorKind kind, unsigned seed) : run_(kind), random_(seed) {}

  void play(int moves) {
    restart();
    for (int move = 0; move < moves && !::testing::Test::HasFailure(); ++move) {
      SCOPED_TRACE(story_);
      const auto roll = random_() % 12;
      if (roll < 4) save(disk().step + 1);
      if (roll == 4 && disk().step > 0) save(disk().step);
      if (roll == 5 || roll == 6) rewind();
      if (roll == 7 || roll == 8) toggle_link();
      if (roll >= 9) restart();
    }
  }

 private:
  struct Place {
    std::string folder;
    int64_t step = 0;
    std::string version;
    int mirror_changes_seen = 0;
    bool has_unsent = false;
  };

  Place& disk() { return disks_[current_]; }

  void changed(int64_t step) {
    disk().step = step;
    disk().version = job_->model().version();
    disk().has_unsent = true;
  }

  void catch_up() {
    ASSERT_OK(job_->saver().wait());
    if (std::exchange(disk().has_unsent, false)) {
      mirror_ = disk();
      disk().mirror_changes_seen = ++mirror_changes_;
    }
    if (mirror_.step == 0) return;
    const std::string held = " " + run_.in_mirror();
    EXPECT_THAT(held, ::testing::HasSubstr(" " + mirror_.version + "*"));
    // Nothing is damaged, and what is listed is of the branch that the run is on.
    EXPECT_THAT(held, ::testing::Not(::testing::HasSubstr("!")));
    for (const absl::string_view entry : absl::StrSplit(held, ' ', absl::SkipEmpty())) {
      if (entry.front() == '[' || entry.back() == '*') continue;
      EXPECT_EQ(entry, ancestors_[mirror_.version][std::stoi(std::string(entry))]) << held;
    }
  }

  void save(int64_t step) {
    std::map<int64_t, std::string> ancestors = ancestors_[disk().version];
    ASSERT_OK(job_->save(step, attempts_[step]++));
    changed(step);
    ancestors[step] = disk().version;
    ancestors_[disk().version] = ancestors;
    story_ += " save " + disk().version;
  }

  void rewind() {
    const std::string earlier = absl::StrCat("/", disk().folder, "/m-", disk().step - 1);
    const auto& ancestors = ancestors_[disk().version];
    const auto parent = ancestors.find(disk().step - 1);
    if (parent == ancestors.end() ||
        stored_version(run_.fs, earlier).value_or("") != parent->second)
      return;
    story_ += " rewind";
    ASSERT_OK(job_->saver().rewind_to(earlier));
    changed(disk().step - 1);
  }

  void toggle_link() {
    story_ += is_cut_ ? " mend" : " cut";
    if (is_cut_) run_.link->mend();
    catch_up();
    is_cut_ = !is_cut_;
    if (is_cut_) run_.link->cut();
  }

  void restart() {
    if (job_ && !is_cut_) catch_up();
    job_.reset();
    run_.link->mend();
    is_cut_ = false;
    current_ = random_() % 2;
    if (disk().folder.empty() || random_() % 4 == 0)
      disk() = {absl::StrCat("disk", ++disks_made_), 0, ""};
    story_ += " start on " + disk().folder;
    const bool trained_apart =
        disk().step > 0 && mirror_.step > 0 && disk().mirror_changes_seen == 0;
    // A disk whose run began afresh and never reached the mirror is another run altogether.
    if (trained_apart) disk() = {absl::StrCat("disk", ++disks_made_), 0, ""};
    if (disk().mirror_changes_seen != mirror_changes_)
      disk() = {disk().folder, mirror_.step, mirror_.version, mirror_changes_};

    job_ = run_.machine(disk().folder);
    job_->options.max_to_keep = 3;
    ASSERT_OK_AND_ASSIGN(const RestoreReport report, job_->start());
    ASSERT_EQ(report.step, disk().step) << story_;
    if (report.step > 0) {
      ASSERT_EQ(job_->model().version(), disk().version) << story_;
    }
    catch_up();
  }

  MirroredRun run_;
  std::mt19937 random_;
  std::unique_ptr<Trainer> job_;
  Place disks_[2];
  size_t current_ = 0;
  int disks_made_ = 0;
  Place mirror_;
  int mirror_changes_ = 0;
  bool is_cut_ = false;
  std::map<int64_t, int> attempts_;
  // For each version, those of the steps that led to it.
  std::map<std::string, std::map<int64_t, std::string>> ancestors_;
  std::string story_;
};

TEST_P(MirrorTest, RandomHistoriesAgreeWithTheModel) {
  for (unsigned seed = 0; seed < (exhaustive() ? 150U : 8U) && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    History(GetParam(), seed).play(40);
  }
}

}  // namespace
}  // namespace tfckpt::test
