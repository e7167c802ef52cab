#include "cli/rewrite/casts.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "cli/figures.h"
#include "cli/rewrite/other_names.h"
#include "cli/text.h"
#include "tensor/numbers.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

absl::Status check_castable(DType from, DType to) {
  if (internal::is_complex(from) && internal::is_complex(to)) return absl::OkStatus();
  return cast_elements(from, nullptr, to, nullptr, 0);
}

// What a cast to a floating dtype does to a tensor's numbers, beyond rounding fractions.
class CastLosses {
 public:
  CastLosses(DType from, DType to) : from_(from), to_(to) {}

  absl::Status add(Bytes in, Bytes out) {
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(to_, out, after_));
    const bool integers = internal::is_integral(from_);
    const auto is_plain = [](double number) { return number != 0 && std::isfinite(number); };
    if (!integers && std::all_of(after_.begin(), after_.end(), is_plain)) {
      non_zero_ += after_.size();
      return absl::OkStatus();
    }
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(from_, in, before_));
    for (size_t i = 0; i < after_.size(); ++i) {
      non_zero_ += before_[i] != 0;
      underflows_ += before_[i] != 0 && after_[i] == 0;
      if (!std::isfinite(after_[i])) {
        overflows_ += !std::isnan(before_[i]) && after_[i] != before_[i];
      } else if (integers) {
        rounded_integers_ +=
            absl::int128(after_[i]) != internal::integer_at(from_, &in[i * dtype_size(from_)]);
      }
    }
    return absl::OkStatus();
  }

  void warn(std::string_view name) const {
    const auto say = [&](uint64_t count, const char* fault, const std::string& result) {
      if (count == 0) return;
      internal::warn(quote(name), " has ", count_of(count, "value"), fault, dtype_name(to_),
                     result);
    };
    say(overflows_, " too large for ", ", now infinite or NaN");
    say(rounded_integers_, " with too many digits for ", ", now other integers");
    // Any large tensor has a few numbers that happen to be next to zero, and that is only rounding.
    if (underflows_ >= non_zero_ / 100) {
      say(underflows_, " too small for ",
          underflows_ == non_zero_ ? ", and is now all zeros" : ", now zero");
    }
  }

 private:
  DType from_;
  DType to_;
  uint64_t non_zero_ = 0;
  uint64_t underflows_ = 0;
  uint64_t overflows_ = 0;
  uint64_t rounded_integers_ = 0;
  std::vector<double> before_;
  std::vector<double> after_;
};

class CastReader {
 public:
  // The dtypes are real, and `size` is that of the result.
  CastReader(Stream source, std::string_view name, DType from, DType to, uint64_t size)
      : source_(std::move(source)), name_(name), from_(from), to_(to), left_(size) {}

  absl::Status operator()(MutableBytes out) {
    const size_t count = out.size() / dtype_size(to_);
    in_.resize(count * dtype_size(from_));
    TFCKPT_RETURN_IF_ERROR(source_->read(absl::MakeSpan(in_)));
    TFCKPT_RETURN_IF_ERROR(annotate(cast_elements(from_, in_.data(), to_, out.data(), count),
                                    "cannot cast " + quote(name_)));
    if (is_floating(to_)) TFCKPT_RETURN_IF_ERROR(losses_.add(in_, out));
    left_ -= out.size();
    if (left_ == 0) losses_.warn(name_);
    return absl::OkStatus();
  }

 private:
  Stream source_;
  std::string_view name_;
  DType from_;
  DType to_;
  uint64_t left_;
  std::vector<uint8_t> in_;
  CastLosses losses_{from_, to_};
};

absl::Status cast_planned(PlannedTensor& planned, DType to) {
  LazyTensor& tensor = planned.result;
  if (to == tensor.dtype || !tensor.readable.ok()) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(annotate(check_castable(tensor.dtype, to), quote(tensor.name)));
  const uint64_t size = internal::checked_byte_size(to, tensor.shape).value_or(UINT64_MAX);
  tensor.open = [open = std::move(tensor.open), name = planned.source_name,
                 from = internal::part_of(tensor.dtype), part = internal::part_of(to),
                 size]() -> absl::StatusOr<Stream> {
    TFCKPT_ASSIGN_OR_RETURN(Stream stream, open());
    return make_stream(size, CastReader(std::move(stream), name, from, part, size), kStepBytes);
  };
  tensor.dtype = to;
  tensor.bytes = size;
  return absl::OkStatus();
}

}  // namespace

void Casts::add_options(Usage& usage) {
  usage.add({"--cast", "[PATTERN=]DTYPE",
             "Convert the matching tensors to DTYPE, such as bfloat16; with no pattern, all that "
             "are floating-point.",
             Arity::kRepeated, [this](const std::string& word) { return add_rule(word); }});
}

absl::Status Casts::add_rule(const std::string& word) {
  const size_t equals = word.rfind('=');
  const std::string name = word.substr(equals + 1);
  const std::optional<DType> dtype = dtype_from_name(name);
  if (!dtype) {
    return absl::InvalidArgumentError(
        quote(name) + " is not a dtype; the usual ones are float16, bfloat16, float32 and float64");
  }
  if (equals != std::string::npos) {
    rules_.push_back({word.substr(0, equals), *dtype});
  } else if (floats_) {
    return absl::InvalidArgumentError("only one can be without a pattern");
  } else if (!is_floating(*dtype)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " is not floating-point; choose the tensors with PATTERN=", name));
  } else {
    floats_ = dtype;
  }
  return absl::OkStatus();
}

absl::Status Casts::apply(const TensorList& source, std::vector<PlannedTensor>& plan) const {
  std::vector<bool> done(plan.size());
  // Casts the tensors that no earlier rule took.
  const auto apply_rule = [&](const std::string& rule, DType to, const auto& takes) {
    bool used = false;
    for (size_t i = 0; i < plan.size(); ++i) {
      if (done[i] || !plan[i].left_out.empty() || !takes(plan[i].result)) continue;
      done[i] = used = true;
      TFCKPT_RETURN_IF_ERROR(cast_planned(plan[i], to));
    }
    if (!used) {
      internal::warn("--cast ", quote(rule + dtype_name(to)),
                     " applies to no tensor that is written, or only where an earlier one does");
    }
    return absl::OkStatus();
  };
  for (const Rule& rule : rules_) {
    const OtherNames others = find_other_names(source, {rule.pattern});
    if (others.matching.empty() && !source.has_match(rule.pattern)) {
      return absl::NotFoundError(
          absl::StrCat("--cast: no tensor in ", source.path(), " matches ", quote(rule.pattern)));
    }
    TFCKPT_RETURN_IF_ERROR(
        apply_rule(rule.pattern + "=", rule.dtype, [&](const LazyTensor& tensor) {
          return name_matches(rule.pattern, tensor.name) || others.matching.count(tensor.name) > 0;
        }));
  }
  if (!floats_) return absl::OkStatus();
  return apply_rule("", *floats_,
                    [](const LazyTensor& tensor) { return is_floating(tensor.dtype); });
}

}  // namespace tfckpt::cli
