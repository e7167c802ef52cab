// Reads JSON as a sequence of events, and writes JSON strings.

#ifndef TFCKPT_FORMAT_JSON_H_
#define TFCKPT_FORMAT_JSON_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tfckpt::internal {

// One step through a JSON text.
struct JsonEvent {
  enum Kind { kObject, kArray, kEnd, kKey, kString, kUnsigned, kNull, kOther };
  Kind kind;
  // How many objects and arrays enclose it. A kEnd has the depth of what it closes.
  size_t depth;
  // Of a kKey or kString.
  std::string text;
  uint64_t number = 0;
};

// Walks `text` without building a tree, up to the first error that `visit` returns.
// InvalidArgument, with the position, if it is not JSON.
absl::Status parse_json(std::string_view text,
                        const std::function<absl::Status(const JsonEvent&)>& visit);

// UTF-8 `text` as a JSON string, in ASCII and with its quotes.
std::string json_string(std::string_view text);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_JSON_H_
