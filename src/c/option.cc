#include "c/option.h"

#include <algorithm>
#include <cmath>

#include "base/format_text.h"
#include "base/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::c {

absl::Status Option::read_all(const tfckpt_option* options,
                              absl::FunctionRef<void(Option&)> offer) {
  for (; options != nullptr && options->name != nullptr; ++options) {
    Option option(*options);
    offer(option);
    TFCKPT_RETURN_IF_ERROR(option.status_);
    if (option.known_) continue;
    std::vector<std::string> names;
    option.offered_ = &names;
    offer(option);
    return absl::InvalidArgumentError(internal::cat("this call has no option ",
                                                    internal::quote(options->name), "; it takes ",
                                                    internal::quote_list(names, names.size())));
  }
  return absl::OkStatus();
}

bool Option::is(std::string_view name) {
  if (offered_ != nullptr) offered_->push_back(internal::cat(scope_, name));
  std::string_view rest = given_.name;
  for (const std::string_view part : {scope_, name}) {
    if (!internal::starts_with(rest, part)) return false;
    rest.remove_prefix(part.size());
  }
  if (!rest.empty() && name.back() != ':') return false;
  key_ = rest;
  known_ = true;
  return true;
}

void Option::within(std::string_view scope, absl::FunctionRef<void()> offer) {
  const std::string_view outer = scope_;
  const std::string inner = internal::cat(outer, scope);
  scope_ = inner;
  offer();
  scope_ = outer;
}

void Option::get(std::string& field) {
  if (given_.text == nullptr) return refuse("text");
  field = given_.text;
}

void Option::get(double& field) {
  if (given_.text != nullptr) return refuse("a number");
  field = given_.number;
}

uint64_t Option::whole_number(uint64_t most) {
  const double number = given_.number;
  // As doubles, INT64_MAX and SIZE_MAX round up to numbers that their types cannot hold.
  const auto limit = static_cast<double>(most);
  if (given_.text == nullptr && number >= 0 && number <= limit && number == std::floor(number)) {
    return number == limit ? most : static_cast<uint64_t>(number);
  }
  refuse(most == 1 ? "0 or 1" : internal::cat("a whole number from 0 to ", most));
  return 0;
}

int Option::choice(std::initializer_list<const char*> words) {
  const std::string_view text = given_.text != nullptr ? given_.text : "";
  const auto* const found = std::find(words.begin(), words.end(), text);
  if (found != words.end()) return static_cast<int>(found - words.begin());
  refuse("one of " + internal::quote_list({words.begin(), words.end()}));
  return 0;
}

void Option::refuse(std::string_view wanted) {
  const std::string value = given_.text != nullptr ? "the text " + internal::quote(given_.text)
                            : given_.number == 0   ? "0 or NULL"
                                                   : internal::format_text("%.17g", given_.number);
  status_.Update(absl::InvalidArgumentError(
      internal::cat("option ", internal::quote(given_.name), " needs ", wanted, ", not ", value)));
}

}  // namespace tfckpt::c
