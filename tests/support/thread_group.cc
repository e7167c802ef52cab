#include "support/thread_group.h"

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

class ThreadChannel;

// What one rank brings to a collective call.
struct ThreadOffer {
  std::string call;
  std::string message;
  std::vector<int64_t> values;
  std::shared_ptr<ThreadChannel> channel;
};

class ThreadChannel {
 public:
  using Offers = std::shared_ptr<const std::vector<ThreadOffer>>;

  ThreadChannel(int size, const ThreadGroupOptions& options)
      : size_(size), options_(options), offers_(static_cast<size_t>(size)) {}

  int size() const { return size_; }
  const ThreadGroupOptions& options() const { return options_; }

  // Waits for every rank's offer, and returns them all.
  absl::StatusOr<Offers> exchange(int rank, ThreadOffer offer) {
    std::unique_lock lock(mutex_);
    TFCKPT_RETURN_IF_ERROR(broken_);
    const std::string call = offer.call;
    if (arrived_ > 0 && call != call_) {
      return fail(absl::StrCat("rank ", rank, " calls ", call, " while others call ", call_));
    }
    call_ = call;
    offers_[static_cast<size_t>(rank)] = std::move(offer);
    if (++arrived_ == size_) {
      finished_ = std::make_shared<const std::vector<ThreadOffer>>(
          std::exchange(offers_, std::vector<ThreadOffer>(offers_.size())));
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
      return finished_;
    }
    // The next round cannot finish without this rank, so `finished_` stays put.
    const uint64_t round = round_;
    changed_.wait_for(lock, options_.patience, [&] { return round_ != round || !broken_.ok(); });
    if (round_ != round) return finished_;
    TFCKPT_RETURN_IF_ERROR(broken_);
    return fail(absl::StrCat("rank ", rank, " was left hanging in ", call));
  }

 private:
  absl::Status fail(const std::string& what) {
    ADD_FAILURE() << what;
    broken_ = absl::AbortedError(what);
    changed_.notify_all();
    return broken_;
  }

  const int size_;
  const ThreadGroupOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<ThreadOffer> offers_;
  Offers finished_;
  std::string call_;
  int arrived_ = 0;
  uint64_t round_ = 0;
  absl::Status broken_;
};

class ThreadRank final : public ProcessGroup {
 public:
  ThreadRank(std::shared_ptr<ThreadChannel> channel, int rank)
      : channel_(std::move(channel)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return channel_->size(); }
  bool allows_background_calls() const override {
    return channel_->options().allows_background_calls;
  }

  absl::StatusOr<std::shared_ptr<ProcessGroup>> duplicate() override {
    ThreadOffer offer{"duplicate", {}, {}, {}};
    if (rank_ == 0) offer.channel = std::make_shared<ThreadChannel>(size(), channel_->options());
    TFCKPT_ASSIGN_OR_RETURN(const auto offers, channel_->exchange(rank_, std::move(offer)));
    return std::make_shared<ThreadRank>(offers->front().channel, rank_);
  }

  absl::StatusOr<std::vector<std::string>> gather(std::string message) override {
    TFCKPT_ASSIGN_OR_RETURN(const auto offers,
                            channel_->exchange(rank_, {"gather", std::move(message), {}, {}}));
    std::vector<std::string> messages;
    if (rank_ != 0) return messages;
    for (const ThreadOffer& offer : *offers) messages.push_back(offer.message);
    return messages;
  }

  absl::StatusOr<std::string> broadcast(std::string message) override {
    TFCKPT_ASSIGN_OR_RETURN(const auto offers,
                            channel_->exchange(rank_, {"broadcast", std::move(message), {}, {}}));
    return offers->front().message;
  }

  absl::Status all_max(absl::Span<int64_t> values) override {
    ThreadOffer mine{absl::StrCat("all_max of ", values.size()), {}, {}, {}};
    mine.values.assign(values.begin(), values.end());
    TFCKPT_ASSIGN_OR_RETURN(const auto offers, channel_->exchange(rank_, std::move(mine)));
    for (const ThreadOffer& offer : *offers) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = std::max(values[i], offer.values[i]);
    }
    return absl::OkStatus();
  }

 private:
  std::shared_ptr<ThreadChannel> channel_;
  int rank_;
};

}  // namespace

std::vector<std::shared_ptr<ProcessGroup>> make_thread_group(int size,
                                                             const ThreadGroupOptions& options) {
  const auto channel = std::make_shared<ThreadChannel>(size, options);
  std::vector<std::shared_ptr<ProcessGroup>> ranks;
  ranks.reserve(static_cast<size_t>(size));
  for (int rank = 0; rank < size; ++rank) {
    ranks.push_back(std::make_shared<ThreadRank>(channel, rank));
  }
  return ranks;
}

void run_ranks(int size, const std::function<void(const std::shared_ptr<ProcessGroup>&)>& rank_main,
               const ThreadGroupOptions& options) {
  std::vector<std::thread> threads;
  for (const std::shared_ptr<ProcessGroup>& group : make_thread_group(size, options)) {
    threads.emplace_back([&rank_main, group] {
      SCOPED_TRACE(absl::StrCat("rank ", group->rank(), " of ", group->size()));
      rank_main(group);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace tfckpt::test
