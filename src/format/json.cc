#include "format/json.h"

#include "base/utf8.h"
#include "nlohmann/json.hpp"

namespace tfckpt::internal {
namespace {

class EventForwarder final : public nlohmann::json::json_sax_t {
 public:
  explicit EventForwarder(const std::function<absl::Status(const JsonEvent&)>& visit)
      : visit_(visit) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return emit({JsonEvent::kNull, depth_, ""}); }
  bool boolean(bool /*value*/) override { return other(); }
  bool number_integer(int64_t /*value*/) override { return other(); }
  bool number_unsigned(uint64_t value) override {
    return emit({JsonEvent::kUnsigned, depth_, "", value});
  }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return other(); }
  bool binary(nlohmann::json::binary_t& /*value*/) override { return other(); }
  bool string(std::string& text) override { return emit({JsonEvent::kString, depth_, text}); }
  bool key(std::string& text) override { return emit({JsonEvent::kKey, depth_, text}); }
  bool start_object(size_t /*size*/) override { return emit({JsonEvent::kObject, depth_++, ""}); }
  bool start_array(size_t /*size*/) override { return emit({JsonEvent::kArray, depth_++, ""}); }
  bool end_object() override { return emit({JsonEvent::kEnd, --depth_, ""}); }
  bool end_array() override { return end_object(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // The message opens with "[json.exception.<id>] ", and may quote a long token.
    const std::string_view message = error.what();
    status_ = absl::InvalidArgumentError(printable(message.substr(message.find(' ') + 1, 200)));
    return false;
  }

 private:
  bool other() { return emit({JsonEvent::kOther, depth_, ""}); }
  bool emit(const JsonEvent& event) {
    status_ = visit_(event);
    return status_.ok();
  }

  const std::function<absl::Status(const JsonEvent&)>& visit_;
  size_t depth_ = 0;
  absl::Status status_;
};

}  // namespace

absl::Status parse_json(std::string_view text,
                        const std::function<absl::Status(const JsonEvent&)>& visit) {
  // The parser would take a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("parse error: it holds a NUL byte");
  }
  EventForwarder forwarder(visit);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &forwarder);
  return forwarder.status();
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

}  // namespace tfckpt::internal
