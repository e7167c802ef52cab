// The payloads of records as events, whichever TensorFlow wrote them.

#ifndef TFCKPT_FORMAT_EVENTS_EVENT_DECODER_H_
#define TFCKPT_FORMAT_EVENTS_EVENT_DECODER_H_

#include <optional>
#include <string>
#include <string_view>

#include "base/hash_table.h"
#include "tfckpt/event_reader.h"

namespace tfckpt::internal {

// One decoder takes all the payloads of a run, in order: a tensor means what its
// tag's plugin says, and TensorFlow 1 names that only the first time.
class EventDecoder {
 public:
  // Nothing if `payload` is no Event. A value that does not suit its plugin
  // becomes an OtherValue.
  std::optional<Event> decode(std::string_view payload);

 private:
  HashMap<std::string, std::string> plugins_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_EVENTS_EVENT_DECODER_H_
