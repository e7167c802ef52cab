#include "cli/values/mean.h"

#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "cli/figures.h"
#include "cli/text.h"
#include "tensor/numbers.h"
#include "tfckpt/cast.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

template <typename Sum>
class MeanReader {
 public:
  MeanReader(const Readers& readers, std::string_view name, DType part, uint64_t size,
             std::vector<Stream> streams)
      : readers_(readers), name_(name), part_(part), left_(size), streams_(std::move(streams)) {}

  absl::Status operator()(MutableBytes out) {
    // Minus zero is the one number that leaves every other as it is when added.
    sums_.assign(out.size() / dtype_size(part_), -Sum{0});
    some_finite_.assign(sums_.size(), 0);
    for (size_t source = 0; source < streams_.size(); ++source) {
      TFCKPT_RETURN_IF_ERROR(streams_[source]->read(out));
      TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(part_, out, numbers_));
      add_numbers(source);
    }
    const auto count = static_cast<Sum>(streams_.size());
    for (size_t i = 0; i < sums_.size(); ++i) {
      numbers_[i] = static_cast<double>(sums_[i] / count);
      // An infinity that all the sources have, as in an attention mask, is meant to be there.
      spoilt_ += std::isnan(numbers_[i]) || (std::isinf(numbers_[i]) && some_finite_[i] != 0);
    }
    left_ -= out.size();
    if (left_ == 0 && spoilt_ > 0) warn();
    return cast_elements(DType::kFloat64, numbers_.data(), part_, out.data(), numbers_.size());
  }

 private:
  void add_numbers(size_t source) {
    size_t finite = 0;
    for (size_t i = 0; i < sums_.size(); ++i) {
      sums_[i] += numbers_[i];
      const bool is_finite = std::isfinite(numbers_[i]);
      some_finite_[i] = some_finite_[i] != 0 || is_finite;
      finite += is_finite;
    }
    if (finite < sums_.size()) not_finite_.insert(source);
  }

  void warn() const {
    std::vector<std::string> paths;
    for (const size_t source : not_finite_) paths.push_back(readers_[source]->prefix());
    internal::warn("the mean of ", quote(name_), " has ",
                   count_of(spoilt_, "NaN or infinite value"), ", from ", quote_list(paths));
  }

  const Readers& readers_;
  std::string_view name_;
  DType part_;
  uint64_t left_;
  std::vector<Stream> streams_;
  std::vector<double> numbers_;
  std::vector<Sum> sums_;
  // For each sum, whether any of its terms is finite.
  std::vector<uint8_t> some_finite_;
  // The sources that have a NaN or an infinity.
  std::set<size_t> not_finite_;
  uint64_t spoilt_ = 0;
};

}  // namespace

absl::StatusOr<Stream> open_mean(const Readers& readers, std::string_view name) {
  std::vector<Stream> streams;
  for (const auto& reader : readers) {
    TFCKPT_ASSIGN_OR_RETURN(streams.emplace_back(), reader->open_stream(name));
  }
  TFCKPT_ASSIGN_OR_RETURN(const StoredTensor stored, readers.back()->describe(name));
  const uint64_t size =
      static_cast<uint64_t>(stored.shape.num_elements()) * dtype_size(stored.dtype);
  const DType part = internal::part_of(stored.dtype);
  if (part == DType::kFloat64) {
    return make_stream(size, MeanReader<long double>(readers, name, part, size, std::move(streams)),
                       kStepBytes);
  }
  return make_stream(size, MeanReader<double>(readers, name, part, size, std::move(streams)),
                     kStepBytes);
}

}  // namespace tfckpt::cli
