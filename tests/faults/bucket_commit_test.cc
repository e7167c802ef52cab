// The commit in a bucket, through a fault at every request and through two jobs' interleavings.

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/simulated_bucket.h"
#include "support/testing.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

// What a job does once it has resumed. Each job saves its own values, by its `attempt`.
struct Script {
  const char* name;
  // The steps that the run has when the first job starts.
  int steps_before;
  std::function<absl::Status(Trainer&, int attempt)> run;
  // What the first job's script makes the latest, if it is acknowledged.
  const char* result;
  SavePath path = SavePath::kSync;
};

absl::Status save_and_wait(Trainer& trainer, int step, int attempt) {
  TFCKPT_RETURN_IF_ERROR(trainer.save(step, attempt));
  return trainer.saver().wait();
}

const std::vector<Script>& scripts() {
  static const std::vector<Script> all = {
      {"FirstSave", 0, [](Trainer& t, int attempt) { return save_and_wait(t, 1, attempt); }, "1'"},
      {"SaveAndPrune", 3, [](Trainer& t, int attempt) { return save_and_wait(t, 4, attempt); },
       "4'"},
      {"SaveOverTheNewest", 3, [](Trainer& t, int attempt) { return save_and_wait(t, 3, attempt); },
       "3'"},
      {"Rewind", 3, [](Trainer& t, int) { return t.saver().rewind_to(t.prefix(2)).status(); }, "2"},
      {"SaveSharingRows", 3, [](Trainer& t, int attempt) { return save_and_wait(t, 4, attempt); },
       "4'", SavePath::kIncremental},
  };
  return all;
}

// What the second job's script makes the latest.
std::string second_result_of(const Script& script) {
  return absl::StrCat(script.result, absl::EndsWith(script.result, "'") ? "'" : "");
}

// One machine's job on the run.
class BucketJob {
 public:
  BucketJob(SimulatedBucket& bucket, const std::string& machine,
            SimulatedBucket::Hook hook = nullptr, SavePath path = SavePath::kSync)
      : trainer(nullptr, bucket.connect(machine, std::move(hook)) + "/run/m", path) {
    trainer.options.max_to_keep = 2;
    // So that the copies of shared files come in the same order each time.
    if (path == SavePath::kIncremental) trainer.options.transfer.max_threads = 1;
  }

  // Resumes, runs the script and ends.
  absl::Status run(const Script& script, int attempt) {
    const absl::StatusOr<RestoreReport> report = trainer.start();
    if (report.ok()) resumed = report->prefix.empty() ? "fresh" : trainer.model().version();
    absl::Status status = report.ok() ? script.run(trainer, attempt) : report.status();
    trainer.stop();
    return status;
  }

  Trainer trainer;
  std::string resumed;
};

class BucketCommitTest : public ::testing::TestWithParam<BucketRules> {
 protected:
  std::shared_ptr<SimulatedBucket> set_up(const Script& script) const {
    auto bucket = std::make_shared<SimulatedBucket>(GetParam());
    BucketJob job(*bucket, "setup", nullptr, script.path);
    if (script.steps_before == 0) return bucket;
    EXPECT_OK(job.trainer.start());
    EXPECT_OK(job.trainer.train(1, script.steps_before));
    return bucket;
  }

  // The quick form tries every request by AWS's rules, and a sample by the others'.
  static int64_t stride() {
    return exhaustive() || (GetParam().versions_by_content && GetParam().heeds_removal_conditions)
               ? 1
               : 4;
  }

  static int64_t requests_of(const SimulatedBucket& before, const Script& script) {
    int64_t count = 0;
    BucketJob job(
        *before.clone(), "counter",
        [&](const BucketRequest&) { return ++count, Delivery::kAnswered; }, script.path);
    EXPECT_OK(job.run(script, 1));
    return count;
  }

  // Whatever the state file lists is whole, and of one save. Gives the version of the latest.
  static std::string check_listed(SimulatedBucket& bucket) {
    const absl::StatusOr<CheckpointState> state =
        get_checkpoint_state(bucket.connect("reader") + "/run");
    if (absl::IsNotFound(state.status())) return "fresh";
    EXPECT_OK(state);
    std::string version;
    for (const std::string& prefix : state.value_or(CheckpointState()).all_model_checkpoint_paths) {
      const absl::StatusOr<std::string> stored = stored_version(nullptr, prefix);
      EXPECT_OK(stored) << prefix;
      version = stored.value_or("");
      EXPECT_NE(version, "mixture") << prefix;
    }
    return version;
  }

  // A later job goes on, and once reservations have expired, leaves nothing but its checkpoints.
  static void check_tidies_up(SimulatedBucket& bucket, SavePath path = SavePath::kSync) {
    bucket.advance_clock(2 * 24 * 3600);
    BucketJob job(bucket, "later", nullptr, path);
    ASSERT_OK(job.trainer.start());
    ASSERT_OK(save_and_wait(job.trainer, 50, 0));
    ASSERT_OK(save_and_wait(job.trainer, 51, 0));
    job.trainer.stop();
    EXPECT_EQ(check_listed(bucket), "51");
    const std::vector<std::string> names = bucket.names("run/");
    EXPECT_THAT(stray_files(names), ::testing::IsEmpty());
    EXPECT_THAT(names, ::testing::Not(::testing::Contains(::testing::HasSubstr("reserved"))));
  }

  LogCapture log_;
};

TEST_P(BucketCommitTest, AKillOrAFaultAtAnyRequestLeavesTheRunBeforeOrAfter) {
  struct Fault {
    Delivery delivery;
    // No later request gets through.
    bool kills;
  };
  for (const Script& script : scripts()) {
    const auto before = set_up(script);
    const std::string old_latest = check_listed(*before);
    const int64_t requests = requests_of(*before, script);
    for (int64_t at = 0; at < requests && !HasFailure(); at += stride()) {
      for (const Fault fault :
           {Fault{Delivery::kLost, true}, Fault{Delivery::kLost, false},
            Fault{Delivery::kRefused, false}, Fault{Delivery::kReplyLost, false},
            Fault{Delivery::kRepeated, false}}) {
        SCOPED_TRACE(absl::StrCat(script.name, ": delivery ", fault.delivery, " of request ", at,
                                  fault.kills ? ", and a kill" : ""));
        const auto bucket = before->clone();
        BucketJob job(
            *bucket, "first",
            [&](const BucketRequest& request) {
              return request.number == at || (fault.kills && request.number > at)
                         ? fault.delivery
                         : Delivery::kAnswered;
            },
            script.path);
        const absl::Status status = job.run(script, 1);
        // Trouble with the store never passes for an empty folder, or for damage.
        EXPECT_THAT(job.resumed, ::testing::AnyOf("", old_latest));
        EXPECT_FALSE(absl::IsDataLoss(status) || absl::IsNotFound(status)) << status;
        EXPECT_TRUE(status.ok() || fault.delivery != Delivery::kRepeated) << status;
        EXPECT_THAT(check_listed(*bucket),
                    ::testing::AnyOf(script.result, status.ok() ? script.result : old_latest));
        check_tidies_up(*bucket, script.path);
      }
    }
  }
}

TEST_P(BucketCommitTest, ADeadJobsLastRequestMayArriveAtAnyMomentOfTheNext) {
  for (const Script& script : scripts()) {
    const auto before = set_up(script);
    const int64_t requests = requests_of(*before, script);
    for (int64_t last = 0; last < requests; last += stride()) {
      for (int64_t arrival = 0; !HasFailure(); arrival += exhaustive() ? 1 : 1 + last % 3) {
        SCOPED_TRACE(
            absl::StrCat(script.name, ": request ", last, " arrives before request ", arrival));
        const auto bucket = before->clone();
        bool writes = false;
        BucketJob dead(
            *bucket, "first",
            [&](const BucketRequest& request) {
              writes |=
                  request.number == last &&
                  (request.kind == "put" || request.kind == "copy" || request.kind == "remove");
              return request.number < last    ? Delivery::kAnswered
                     : request.number == last ? Delivery::kLate
                                              : Delivery::kLost;
            },
            script.path);
        const bool acknowledged = dead.run(script, 1).ok();
        if (!writes) break;

        bool arrived = false;
        BucketJob next(
            *bucket, "second",
            [&](const BucketRequest& request) {
              if (request.number == arrival) arrived = (bucket->deliver_late_requests(), true);
              return Delivery::kAnswered;
            },
            script.path);
        const absl::Status status = next.run(script, 2);
        bucket->deliver_late_requests();
        EXPECT_OK(status);
        EXPECT_TRUE(!acknowledged || next.resumed == script.result) << next.resumed;
        const std::string latest = check_listed(*bucket);
        EXPECT_EQ(latest, second_result_of(script));
        if (!arrived) break;
        if (exhaustive() || arrival % 4 == 0) check_tidies_up(*bucket, script.path);
      }
    }
  }
}

// The old job stalls before one of its requests. A new one gets so far, the old one goes on to its
// end, and then the new one does.
TEST_P(BucketCommitTest, OfTwoJobsTheNewerWinsAndNothingAcknowledgedIsLost) {
  int old_job_refused = 0;
  for (const Script& script : scripts()) {
    const auto before = set_up(script);
    const int64_t requests = requests_of(*before, script);
    for (int64_t stall = 0; stall < requests; stall += stride()) {
      for (int64_t turn = exhaustive() ? 0 : stall % 3; turn <= requests + 4 && !HasFailure();
           turn += exhaustive() ? 1 : 3) {
        SCOPED_TRACE(absl::StrCat(script.name, ": the old job stalls at ", stall,
                                  ", and goes on at the new one's ", turn));
        const auto bucket = before->clone();
        std::promise<void> stalled;
        std::promise<void> go_on;
        BucketJob old_job(
            *bucket, "first",
            [&](const BucketRequest& request) {
              if (request.number == stall) stalled.set_value(), go_on.get_future().wait();
              return Delivery::kAnswered;
            },
            script.path);
        std::future<absl::Status> old_end =
            std::async(std::launch::async, [&] { return old_job.run(script, 1); });
        stalled.get_future().wait();

        absl::Status old_status;
        const auto finish_old_job = [&] {
          if (!old_end.valid()) return;
          go_on.set_value();
          old_status = old_end.get();
          check_listed(*bucket);
        };
        BucketJob new_job(
            *bucket, "second",
            [&](const BucketRequest& request) {
              if (request.number == turn) finish_old_job();
              return Delivery::kAnswered;
            },
            script.path);
        const absl::Status new_status = new_job.run(script, 2);
        finish_old_job();

        // Whichever took the run last has succeeded, and the other has too or knows why not.
        EXPECT_TRUE(old_status.ok() || new_status.ok()) << old_status << '\n' << new_status;
        for (const absl::Status& status : {old_status, new_status}) {
          EXPECT_TRUE(status.ok() || absl::IsAborted(status)) << status;
        }
        old_job_refused += old_status.ok() ? 0 : 1;
        const std::string latest = check_listed(*bucket);
        const std::string second_result = second_result_of(script);
        // If both succeeded, the later one resumed from the other's result.
        if (old_status.ok() && new_status.ok()) {
          EXPECT_TRUE(new_job.resumed == script.result || old_job.resumed == second_result)
              << old_job.resumed << ' ' << new_job.resumed;
          EXPECT_EQ(latest, new_job.resumed == script.result ? second_result : script.result);
        } else {
          EXPECT_EQ(latest, new_status.ok() ? second_result : script.result);
        }
        if (exhaustive() || turn % 6 == 0) check_tidies_up(*bucket, script.path);
      }
    }
  }
  EXPECT_GT(old_job_refused, 0);
}

TEST_P(BucketCommitTest, APinBesideASaveIsKeptOrRefused) {
  const Script& script = scripts()[1];
  const auto before = set_up(script);
  int kept = 0;
  int refused = 0;
  for (int64_t at = 0; at < requests_of(*before, script); ++at) {
    SCOPED_TRACE(at);
    const auto bucket = before->clone();
    const std::string run = bucket->connect("visitor") + "/run";
    absl::Status pinned;
    BucketJob job(*bucket, "first", [&](const BucketRequest& request) {
      if (request.number == at) pinned = pin_checkpoint(run + "/m-2");
      return Delivery::kAnswered;
    });
    EXPECT_OK(job.run(script, 1));
    EXPECT_EQ(survey(nullptr, run).value_or(""), pinned.ok() ? "[2p] 3 4'*" : "3 4'*") << pinned;
    ++(pinned.ok() ? kept : refused);
  }
  EXPECT_GT(kept, 0);
  EXPECT_GT(refused, 0);
}

// A call from outside the run, on one with the steps 2 and 3.
struct Chore {
  const char* name;
  absl::Status (*run)(const std::string& folder);
  const char* result;
};

absl::Status prune_folder(const std::string& folder) {
  PruneOptions options;
  options.max_to_keep = 1;
  return prune_checkpoints(folder, options).status();
}

constexpr Chore kChores[] = {
    {"Annotate",
     [](const std::string& run) {
       return annotate_checkpoint(run + "/m-2", {{{"loss", 7}}, true});
     },
     "2p=7 3*"},
    {"Prune", prune_folder, "3*"},
    {"Rewind", [](const std::string& run) { return rewind_to_checkpoint(run + "/m-2"); }, "2* [3]"},
};

TEST_P(BucketCommitTest, AKillAtAnyRequestOfAChoreLeavesTheRunBeforeOrAfter) {
  const auto before = set_up(scripts()[1]);
  for (const Chore& chore : kChores) {
    bool reached = true;
    for (int64_t at = 0; reached && !HasFailure(); at += stride()) {
      for (const Delivery delivery : {Delivery::kLost, Delivery::kReplyLost}) {
        SCOPED_TRACE(absl::StrCat(chore.name, ": delivery ", delivery, " of request ", at));
        const auto bucket = before->clone();
        reached = false;
        const absl::Status status =
            chore.run(bucket->connect("visitor", [&](const BucketRequest& request) {
              reached |= request.number == at;
              return request.number < at    ? Delivery::kAnswered
                     : request.number == at ? delivery
                                            : Delivery::kLost;
            }) + "/run");
        EXPECT_TRUE(status.ok() || reached) << status;
        EXPECT_FALSE(absl::IsDataLoss(status) || absl::IsNotFound(status)) << status;
        EXPECT_THAT(survey(nullptr, bucket->connect("reader") + "/run").value_or(""),
                    ::testing::AnyOf(chore.result, status.ok() ? chore.result : "2 3*"));
        check_listed(*bucket);
        check_tidies_up(*bucket);
      }
    }
  }
}

TEST_P(BucketCommitTest, APruneBesideASaveLeavesItWhole) {
  const Script& script = scripts()[1];
  const auto before = set_up(script);
  for (int64_t at = 0; at < requests_of(*before, script); at += stride()) {
    SCOPED_TRACE(at);
    const auto bucket = before->clone();
    const std::string run = bucket->connect("visitor") + "/run";
    BucketJob job(*bucket, "first", [&](const BucketRequest& request) {
      if (request.number == at) {
        EXPECT_OK(prune_folder(run));
      }
      return Delivery::kAnswered;
    });
    EXPECT_OK(job.run(script, 1));
    EXPECT_THAT(survey(nullptr, run).value_or(""), ::testing::AnyOf("3 4'*", "4'*"));
    check_tidies_up(*bucket);
  }
}

TEST_P(BucketCommitTest, ARewindStopsTheRunningSaverInsteadOfBeingUndone) {
  const auto bucket = set_up(scripts()[1]);
  BucketJob job(*bucket, "first");
  ASSERT_OK(job.trainer.start());
  const std::string run = bucket->connect("visitor") + "/run";
  ASSERT_OK(rewind_to_checkpoint(run + "/m-2"));
  EXPECT_ERROR(job.trainer.save(4), kAborted);
  EXPECT_EQ(survey(nullptr, run).value_or(""), "2* [3]");
}

TEST(BucketScaleTest, TheFirstPruningSaveOpensOnlyAFewOfALongList) {
  const auto bucket = std::make_shared<SimulatedBucket>();
  std::atomic<int> opened{0};
  BucketJob job(*bucket, "first", [&](const BucketRequest& request) {
    opened += request.kind != "put" && absl::EndsWith(request.key, ".data-00000-of-00001") ? 1 : 0;
    return Delivery::kAnswered;
  });
  job.trainer.options.max_to_keep = 100;
  ASSERT_OK(job.trainer.start());
  ASSERT_OK(job.trainer.train(1, 100));
  job.trainer.stop();
  ASSERT_OK(job.trainer.start());
  opened = 0;
  ASSERT_OK(save_and_wait(job.trainer, 101, 0));
  EXPECT_GT(opened, 16);
  EXPECT_LT(opened, 40);
}

BucketRules googles_rules() { return {false, true, true, false}; }
BucketRules minios_rules() { return {true, true, false, true}; }

constexpr const char* kStoreNames[] = {"Aws", "Google", "Minio"};

INSTANTIATE_TEST_SUITE_P(, BucketCommitTest,
                         ::testing::Values(BucketRules(), googles_rules(), minios_rules()),
                         [](const auto& test) { return kStoreNames[test.index]; });

}  // namespace
}  // namespace tfckpt::test
