// Seeded random histories, against a model of what the directory should hold.

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/history.h"

namespace tfckpt::test {
namespace {

struct Saved {
  int64_t step = 0;
  int attempt = 0;
  std::optional<double> loss;
  bool listed = true;
  bool pinned = false;
  bool for_good = false;
  bool among_best = false;
  bool left_behind = false;
  bool damaged = false;
  // Which of the two has turned NaN, and if either has, the step at which that began.
  bool gauge_turned = false;
  bool loss_turned = false;
  std::optional<int64_t> nan_since;
  // It was NaN already, and a tensor turned after it.
  bool before_more_nan = false;
};

struct Rules {
  int last = 2;
  int every = 0;
  int best = 0;
};

// The promises of saver.h, with no files.
struct ExpectedRun {
  Saved* find(int64_t step) {
    for (Saved& saved : all) {
      if (saved.step == step) return &saved;
    }
    return nullptr;
  }

  // What a restart resumes from.
  Saved* current() {
    Saved* found = nullptr;
    for (Saved& saved : all) found = saved.listed && !saved.damaged ? &saved : found;
    return found;
  }

  // Lowest loss first.
  std::vector<Saved*> ranking() {
    std::vector<Saved*> ranked;
    for (Saved& saved : all) {
      if (!saved.left_behind && !saved.damaged && saved.loss && !std::isnan(*saved.loss)) {
        ranked.push_back(&saved);
      }
    }
    std::stable_sort(ranked.begin(), ranked.end(),
                     [](const Saved* a, const Saved* b) { return *a->loss < *b->loss; });
    return ranked;
  }

  // Marks `next` as the guard should. Gives whether the loss has then been NaN all along.
  bool judge(Saved& next) {
    const Saved* const before = current();
    const bool was_nan = before != nullptr && before->nan_since;
    const auto loss = !next.loss && was_nan && before->step == next.step ? before->loss : next.loss;
    bool unmeasured = loss_unmeasured && (!loss || std::isnan(*loss));
    if (loss && std::isnan(*loss)) {
      unmeasured |=
          before == nullptr || (!before->loss_turned && std::isnan(before->loss.value_or(0)));
      next.loss_turned = !unmeasured;
    }
    if (next.gauge_turned || next.loss_turned) {
      next.nan_since = was_nan ? std::min(*before->nan_since, next.step) : next.step;
    }
    return unmeasured;
  }

  // The step to keep while the run is NaN; -1 for none.
  int64_t last_finite(std::optional<int64_t> since) const {
    int64_t found = -1;
    for (const Saved& s : all) {
      if (!s.left_behind && !s.damaged && !s.nan_since && s.step < since) found = s.step;
    }
    return found;
  }

  void rewind(int64_t step) {
    loss_unmeasured = nan_is_spreading = false;
    bool later = false;
    for (Saved& saved : all) {
      if (later || saved.damaged) saved.left_behind = true, saved.listed = false;
      if (saved.step == step) saved.left_behind = false, saved.listed = later = true;
    }
    latest = step;
  }

  void note_spread_of_nan(const Saved* before, const Saved& next) {
    const bool was_nan = before != nullptr && before->nan_since;
    const bool spreads = was_nan && next.gauge_turned && !before->gauge_turned;
    const auto kept = std::find_if(all.rbegin(), all.rend(), [&](const Saved& s) {
      return !s.left_behind && s.nan_since && s.step < next.step;
    });
    if (spreads && !nan_is_spreading && kept != all.rend()) kept->before_more_nan = true;
    nan_is_spreading = !was_nan || spreads;
  }

  void save(Saved newest, const Rules& rules) {
    const Saved* const resumed = current();
    for (Saved& saved : all) {
      if (saved.step > newest.step || saved.damaged) saved.left_behind = true, saved.listed = false;
    }
    note_spread_of_nan(resumed, newest);
    if (const Saved* old = find(newest.step); old != nullptr && !old->left_behind) {
      newest.before_more_nan = old == resumed && old->before_more_nan;
      newest.pinned |= old->pinned;
      newest.for_good = old->for_good;
      newest.among_best = old == resumed && old->among_best;
      if (old == resumed && !newest.loss) newest.loss = old->loss;
    }
    erase([&](const Saved& saved) { return saved.step == newest.step; });
    all.push_back(newest);
    latest = newest.step;
    best_of_last_save = rules.best;
    retain(rules);
  }

  void rank(int best) {
    if (best == 0) return;
    for (Saved& saved : all) saved.among_best &= saved.left_behind;
    int place = 0;
    for (Saved* saved : ranking()) saved->among_best = ++place <= best;
  }

  void retain(const Rules& rules) {
    int listed = 0;
    int room = find(latest)->nan_since ? 3 : 0;
    for (auto saved = all.rbegin(); saved != all.rend(); ++saved) {
      if (saved->left_behind) continue;
      saved->before_more_nan = saved->before_more_nan && room-- > 0;
      if (saved->listed && rules.last != 0 && ++listed > rules.last) saved->listed = false;
      saved->for_good |= rules.every != 0 && saved->step % rules.every == 0;
    }
    rank(rules.best);
    erase([finite = last_finite(find(latest)->nan_since)](const Saved& s) {
      return s.step != finite && !s.before_more_nan &&
             !(s.listed || s.pinned || s.for_good || s.among_best || s.left_behind);
    });
  }

  // As survey() gives it.
  std::string to_string() const {
    std::vector<Saved> sorted = all;
    std::sort(sorted.begin(), sorted.end(), [](auto& a, auto& b) { return a.step < b.step; });
    std::string text;
    for (const Saved& s : sorted) {
      absl::StrAppend(&text, text.empty() ? "" : " ", s.listed ? "" : "[",
                      s.damaged ? absl::StrCat(s.step, "!") : version_name(s.step, s.attempt),
                      s.pinned ? "p" : "", s.loss ? absl::StrCat("=", *s.loss) : "",
                      s.step == latest ? "*" : "", s.listed ? "" : "]");
    }
    return text;
  }

  template <typename Predicate>
  void erase(Predicate predicate) {
    all.erase(std::remove_if(all.begin(), all.end(), predicate), all.end());
  }

  // In commit order.
  std::vector<Saved> all;
  int64_t latest = 0;
  // As far as this process has seen.
  bool loss_unmeasured = false;
  bool nan_is_spreading = false;
  int best_of_last_save = 0;
};

class History {
 public:
  explicit History(unsigned seed) : random_(seed) { restart(); }

  void do_something() {
    const int choice = expected_.all.empty() ? 0 : pick(25);
    if (choice < 10) return save();
    if (choice < 13) return restart();
    if (choice < 15) return rewind();
    if (choice < 17) return pin();
    if (choice < 18) return damage_newest();
    if (choice < 19) return edit_state_file();
    if (choice < 20) return save_too_early();
    if (choice < 23) return annotate();
    if (choice < 24) return prune();
    rewind_from_outside();
  }

  void check() {
    EXPECT_EQ(survey(fs_, "/run").value_or("no survey"), expected_.to_string()) << story_;
    const std::vector<Saved*> ranking = expected_.ranking();
    // Damage that only a full read shows is not looked for until a commit has recorded it.
    if (expected_.find(expected_.latest)->damaged) return;
    EXPECT_EQ(best_checkpoint("/run", "loss", Best::kLowest, {"checkpoint", fs_}).value_or("none"),
              ranking.empty() ? "none" : trainer_->prefix(ranking[0]->step))
        << story_;
  }

 private:
  int pick(size_t count) { return static_cast<int>(random_() % count); }
  Saved& any() { return expected_.all[random_() % expected_.all.size()]; }

  void restart() {
    trainer_.reset();
    fs_->reboot(random_());
    if (pick(2) == 0) rules_ = {pick(4), 5 * pick(2), pick(3)};
    const SavePath path = kSavePaths[pick(std::size(kSavePaths))];
    absl::StrAppend(&story_, "restart(last ", rules_.last, ", every ", rules_.every, ", best ",
                    rules_.best, ", ", name_of(path), ") ");
    trainer_ = std::make_unique<Trainer>(fs_, "/run/m", path, 66000);
    trainer_->model().variables().add("gauge", gauge_);
    expected_.loss_unmeasured = expected_.nan_is_spreading = false;
    SaverOptions& options = trainer_->options;
    options.max_to_keep = rules_.last;
    options.keep_checkpoint_every_n_steps = rules_.every;
    if (rules_.best != 0) options.keep_best = {{"loss", rules_.best, Best::kLowest}};
    options.save_relative_paths = pick(2) == 0;
    // A clock that jumps either way must change nothing.
    options.clock = [now = 1600000000.0 + pick(1 << 24)] { return now; };
    ASSERT_OK(trainer_->start()) << story_;
    if (const Saved* current = expected_.current()) {
      EXPECT_EQ(trainer_->model().version(), version_name(current->step, current->attempt))
          << story_;
    }
  }

  void save() {
    Saved next;
    next.step = (expected_.all.empty() ? 1 : expected_.current()->step) + (pick(6) + 1) / 2;
    next.pinned = pick(12) == 0;
    SaveOptions options{{}, next.pinned};
    if (pick(4) != 0) next.loss = options.metrics["loss"] = pick(8) == 0 ? NAN : pick(6) + 0.5;
    const Saved* old = expected_.find(next.step);
    if (old != nullptr) next.attempt = old->attempt + 1;
    const Saved* const before = expected_.current();
    next.gauge_turned = before != nullptr && pick(10) < (before->gauge_turned ? 8 : 2);
    gauge_ = next.gauge_turned ? NAN : 0;
    const bool loss_unmeasured = expected_.judge(next);
    absl::StrAppend(&story_, "save(", next.step, next.pinned ? ", pin" : "",
                    next.gauge_turned ? ", NaN" : "", ") ");

    const absl::Status status = trainer_->save(next.step, next.attempt, options);
    if (old != nullptr && old->pinned && old->step != expected_.latest &&
        !(old->damaged && old->listed)) {
      EXPECT_ERROR(status, kFailedPrecondition, "pinned") << story_;
      return;
    }
    if (next.gauge_turned && old == before && !old->nan_since &&
        expected_.last_finite(next.nan_since) < 0) {
      EXPECT_ERROR(status, kFailedPrecondition, "only finite") << story_;
      return;
    }
    ASSERT_OK(status) << story_;
    expected_.loss_unmeasured = loss_unmeasured;
    expected_.save(next, rules_);
    EXPECT_THAT(stray_files(fs_->names("/run")), ::testing::IsEmpty()) << story_;
  }

  void save_too_early() {
    absl::StrAppend(&story_, "save(too early) ");
    EXPECT_ERROR(trainer_->save(expected_.current()->step - 1), kFailedPrecondition) << story_;
  }

  void rewind() {
    const Saved target = any();
    if (target.damaged) return;
    absl::StrAppend(&story_, "rewind(", target.step, ") ");
    ASSERT_OK(trainer_->saver().rewind_to(trainer_->prefix(target.step))) << story_;
    EXPECT_EQ(trainer_->model().version(), version_name(target.step, target.attempt));
    expected_.rewind(target.step);
  }

  void pin() {
    Saved& target = any();
    target.pinned = !target.pinned;
    absl::StrAppend(&story_, target.pinned ? "pin(" : "unpin(", target.step, ") ");
    const std::string prefix = trainer_->prefix(target.step);
    if (pick(2) == 0 && !any_unrecorded_damage()) {
      ASSERT_OK(target.pinned ? pin_checkpoint(prefix, outside())
                              : unpin_checkpoint(prefix, outside()))
          << story_;
    } else {
      ASSERT_OK(target.pinned ? trainer_->saver().pin(prefix) : trainer_->saver().unpin(prefix))
          << story_;
    }
    expected_.rank(expected_.best_of_last_save);
  }

  DirectoryOptions outside() const { return {"checkpoint", fs_}; }

  // Only the Saver that came across it knows of such damage.
  bool any_unrecorded_damage() const {
    return std::any_of(expected_.all.begin(), expected_.all.end(),
                       [](const Saved& saved) { return saved.damaged && !saved.left_behind; });
  }

  void annotate() {
    Saved& target = any();
    if (any_unrecorded_damage()) return;
    const Annotation annotation{{{"loss", pick(6) + 0.25}}, pick(6) == 0};
    absl::StrAppend(&story_, "annotate(", target.step, annotation.pin ? ", pin" : "", ") ");
    ASSERT_OK(annotate_checkpoint(trainer_->prefix(target.step), annotation, outside())) << story_;
    target.loss = annotation.metrics.at("loss");
    target.pinned |= annotation.pin;
    expected_.rank(expected_.best_of_last_save);
  }

  void prune() {
    if (any_unrecorded_damage()) return;
    PruneOptions options;
    options.file_system = fs_;
    options.max_to_keep = 1 + pick(2);
    options.left_behind = pick(2) == 0;
    absl::StrAppend(&story_, "prune(", options.max_to_keep,
                    options.left_behind ? ", left behind" : "", ") ");
    trainer_->stop();
    ASSERT_OK_AND_ASSIGN(const PruneReport report, prune_checkpoints("/run", options));
    ExpectedRun pruned = expected_;
    pruned.erase([&](const Saved& s) { return options.left_behind && s.left_behind && !s.pinned; });
    pruned.retain({options.max_to_keep, 0, 0});
    EXPECT_EQ(report.deleted.size(), expected_.all.size() - pruned.all.size()) << story_;
    expected_ = pruned;
    restart();
  }

  void rewind_from_outside() {
    const Saved target = any();
    if (target.damaged || any_unrecorded_damage()) return;
    absl::StrAppend(&story_, "rewind from outside(", target.step, ") ");
    trainer_->stop();
    ASSERT_OK(rewind_to_checkpoint(trainer_->prefix(target.step), outside())) << story_;
    expected_.rewind(target.step);
    restart();
  }

  void damage_newest() {
    Saved& target = *expected_.current();
    target.damaged = true;
    if (expected_.current() == nullptr) {
      target.damaged = false;
      return;
    }
    absl::StrAppend(&story_, "damage(", target.step, ") ");
    const std::string prefix = trainer_->prefix(target.step);
    const int kind = pick(3);
    if (kind == 0) fs_->overwrite(prefix + ".index", 30, "damage");
    for (const std::string& name : fs_->names("/run")) {
      const std::string path = "/run/" + name;
      if (!absl::StartsWith(path, prefix + ".data") || fs_->get(path)->size() < 66000) continue;
      if (kind == 1) fs_->overwrite(path, 50000, "damage");
      if (kind == 2) fs_->put(path, fs_->get(path)->substr(0, 1000));
    }
    restart();
  }

  void edit_state_file() {
    const Saved target = any();
    if (!target.listed || target.damaged || expected_.find(expected_.latest)->damaged) return;
    absl::StrAppend(&story_, "edit(", target.step, ") ");
    const std::string text = fs_->get("/run/checkpoint").value_or("\n");
    fs_->put("/run/checkpoint", absl::StrCat("model_checkpoint_path: \"m-", target.step, "\"",
                                             text.substr(text.find('\n'))));
    expected_.rewind(target.step);
    restart();
  }

  std::mt19937 random_;
  std::shared_ptr<SimulatedFileSystem> fs_ = std::make_shared<SimulatedFileSystem>();
  float gauge_ = 0;
  std::unique_ptr<Trainer> trainer_;
  Rules rules_;
  ExpectedRun expected_;
  std::string story_;
};

TEST(ModelTest, RandomHistoriesLeaveWhatTheRulesSay) {
  const LogCapture log;
  for (unsigned seed = 0; seed < (exhaustive() ? 2000 : 40); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    History history(seed);
    for (int action = 0; action < 30; ++action) {
      history.do_something();
      if (!HasFailure()) history.check();
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace tfckpt::test
