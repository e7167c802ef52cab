#include "cli/rewrite/casts.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/figures.h"
#include "cli/text.h"
#include "tensor/numbers.h"
#include "tensor/views.h"
#include "tfckpt/cast.h"
#include "tfckpt/log.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

absl::Status check_castable(DType from, DType to) {
  if (internal::is_complex(from) && internal::is_complex(to)) return absl::OkStatus();
  return cast_elements(from, nullptr, to, nullptr, 0);
}

class CastReader {
 public:
  CastReader(Stream source, const LazyTensor& tensor, DType to)
      : source_(std::move(source)),
        name_(tensor.name),
        from_(internal::part_of(tensor.dtype)),
        to_(internal::part_of(to)),
        left_(tensor.count() * dtype_size(to)) {}

  absl::Status operator()(MutableBytes out) {
    const size_t count = out.size() / dtype_size(to_);
    in_.resize(count * dtype_size(from_));
    TFCKPT_RETURN_IF_ERROR(source_->read(absl::MakeSpan(in_)));
    TFCKPT_RETURN_IF_ERROR(annotate(cast_elements(from_, in_.data(), to_, out.data(), count),
                                    "cannot cast " + quote(name_)));
    if (is_floating(to_)) TFCKPT_RETURN_IF_ERROR(count_overflows(out));
    left_ -= out.size();
    if (left_ == 0 && overflows_ > 0) {
      log_message(LogLevel::kWarning,
                  absl::StrCat(quote(name_), " has ", count_of(overflows_, "value"),
                               " too large for ", dtype_name(to_), ", now infinite or NaN"));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status count_overflows(Bytes out) {
    const auto is_finite = [](double number) { return std::isfinite(number); };
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(to_, out, after_));
    if (std::all_of(after_.begin(), after_.end(), is_finite)) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(internal::decode_numbers(from_, in_, before_));
    for (size_t i = 0; i < after_.size(); ++i) {
      overflows_ += is_finite(before_[i]) && !is_finite(after_[i]);
    }
    return absl::OkStatus();
  }

  Stream source_;
  std::string name_;
  DType from_;
  DType to_;
  uint64_t left_;
  uint64_t overflows_ = 0;
  std::vector<uint8_t> in_;
  std::vector<double> before_;
  std::vector<double> after_;
};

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

absl::Status Casts::check_matches(const TensorList& file) const {
  for (const Rule& rule : rules_) {
    if (!file.has_match(rule.pattern)) {
      return absl::NotFoundError(
          absl::StrCat("--cast: no tensor in ", file.path(), " matches ", quote(rule.pattern)));
    }
  }
  return absl::OkStatus();
}

DType Casts::target_for(const LazyTensor& tensor) const {
  for (const Rule& rule : rules_) {
    if (name_matches(rule.pattern, tensor.name)) return rule.dtype;
  }
  return is_floating(tensor.dtype) ? floats_.value_or(tensor.dtype) : tensor.dtype;
}

absl::Status Casts::apply(LazyTensor& tensor) const {
  const DType to = target_for(tensor);
  if (to == tensor.dtype || !tensor.readable.ok()) return absl::OkStatus();
  TFCKPT_RETURN_IF_ERROR(annotate(check_castable(tensor.dtype, to), quote(tensor.name)));
  const uint64_t size = internal::checked_byte_size(to, tensor.shape).value_or(UINT64_MAX);
  tensor.open = [source = tensor, to, size]() -> absl::StatusOr<Stream> {
    TFCKPT_ASSIGN_OR_RETURN(Stream stream, source.open());
    return make_stream(size, CastReader(std::move(stream), source, to), kStepBytes);
  };
  tensor.dtype = to;
  tensor.bytes = size;
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
