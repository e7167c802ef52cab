// A Protobuf message that can be destroyed after memory ran out while it was being built.

#ifndef TFCKPT_FORMAT_ARENA_MESSAGE_H_
#define TFCKPT_FORMAT_ARENA_MESSAGE_H_

#include "google/protobuf/arena.h"

namespace tfckpt::internal {

// Protobuf counts a repeated element, or sets a oneof's case, before it allocates the element. If
// that throws, an ordinary message's destructor follows a wild pointer. An arena frees its blocks
// without looking at the messages in them.
template <typename Message>
class ArenaMessage {
 public:
  Message& operator*() const { return *message_; }
  Message* operator->() const { return message_; }

 private:
  google::protobuf::Arena arena_;
  Message* const message_ = Message::default_instance().New(&arena_);
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_ARENA_MESSAGE_H_
