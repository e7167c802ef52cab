// Takes a range of an object out of a reply, as the reply arrives.

#ifndef TFCKPT_CLOUD_DOWNLOAD_H_
#define TFCKPT_CLOUD_DOWNLOAD_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "cloud/http.h"

namespace tfckpt::cloud {

// Some servers answer a request for a range with 200, and some of those with the whole object, so
// the headers say where the body lies, and the status does not.
class Download {
 public:
  // Gets the range's bytes in order. `at` counts from its start, and goes back to 0 on a retry.
  using Sink = std::function<void(size_t at, std::string_view bytes)>;

  // The range is `most` bytes from `offset`, or up to the object's end.
  Download(uint64_t offset, size_t most, Sink sink)
      : offset_(offset), most_(most), sink_(std::move(sink)) {}

  // The value of the Range header. It asks for one byte if none is wanted.
  std::string range() const;

  // Call it before each attempt.
  void restart() { seen_ = received_ = 0; }
  // As HttpRequest::receive.
  bool receive(const HttpResponse& reply, std::string_view piece);
  // Gives the object's size, or Unavailable if the reply lacked any of the range.
  absl::StatusOr<uint64_t> finish(const HttpResponse& reply) const;

  size_t received() const { return received_; }

 private:
  uint64_t offset_;
  size_t most_;
  Sink sink_;
  // Where in the object the body starts, and how much of the body has come.
  uint64_t body_offset_ = 0;
  uint64_t seen_ = 0;
  size_t received_ = 0;
};

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_DOWNLOAD_H_
