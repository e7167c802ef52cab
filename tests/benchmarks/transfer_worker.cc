// The ceiling for a bucket: a plain parallel transfer of a workload's bytes, checksummed, as
// objects of one size, with no format and no commit. It shares no network code with tfckpt.
// Its requests are unsigned, so its folder must be open to all.

#include <curl/curl.h>

#include <algorithm>
#include <atomic>

#include "absl/strings/escaping.h"
#include "base/crc32c.h"
#include "worker.h"

namespace {

constexpr size_t kObjectBytes = size_t{8} << 20;
constexpr int kConnections = 64;

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  bench::require(value != nullptr, std::string(name) + " is not set");
  return value;
}

// The part of an object that is yet to be moved, and the checksum of what was received.
struct Body {
  uint8_t* data;
  size_t left;
  uint32_t crc = 0;

  static size_t receive(char* piece, size_t /*one*/, size_t size, void* context) {
    Body& body = *static_cast<Body*>(context);
    if (size > body.left) return 0;
    std::memcpy(body.data, piece, size);
    body.crc = tfckpt::internal::crc32c_extend(body.crc, body.data, size);
    body.data += size;
    body.left -= size;
    return size;
  }
};

class Transfer {
 public:
  explicit Transfer(size_t bytes)
      : model_(bytes), crcs_((bytes + kObjectBytes - 1) / kObjectBytes) {
    contents_.add(model_.data(), bytes);
    for (int i = 0; i < kConnections; ++i) connections_.push_back(curl_easy_init());
  }

  double save(const std::string& folder) {
    return bench::seconds_of([&] {
      for_each_object(folder, [&](CURL* curl, size_t object, Body body) {
        crcs_[object] = tfckpt::internal::crc32c_extend(0, body.data, body.left);
        std::string big_endian;
        for (int shift : {24, 16, 8, 0}) big_endian += static_cast<char>(crcs_[object] >> shift);
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "PUT");
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.left));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
        perform(curl, {"x-amz-checksum-crc32c: " + absl::Base64Escape(big_endian),
                       "Expect:", "Content-Type: application/octet-stream"});
      });
    });
  }

  double restore(const std::string& folder) {
    return bench::time_restore(contents_, [&] {
      for_each_object(folder, [&](CURL* curl, size_t object, Body body) {
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Body::receive);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
        perform(curl, {});
        bench::require(body.left == 0 && body.crc == crcs_[object], "wrong checksum");
      });
    });
  }

 private:
  void perform(CURL* curl, const std::vector<std::string>& headers) const {
    curl_slist* list = nullptr;
    for (const std::string& header : headers) list = curl_slist_append(list, header.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, 256L << 10);
    const CURLcode code = curl_easy_perform(curl);
    bench::require(code == CURLE_OK, curl_easy_strerror(code));
    curl_easy_reset(curl);
    curl_slist_free_all(list);
  }

  // `folder` is an s3:// URL.
  void for_each_object(const std::string& folder,
                       const std::function<void(CURL*, size_t object, Body)>& move) {
    const std::string start = endpoint_ + folder.substr(std::strlen("s3:/")) + "/";
    std::atomic<size_t> next{0};
    bench::on_threads(kConnections, [&](size_t thread) {
      for (size_t object = 0; (object = next++) < crcs_.size();) {
        const size_t offset = object * kObjectBytes;
        CURL* const curl = connections_[thread];
        curl_easy_setopt(curl, CURLOPT_URL, (start + std::to_string(object)).c_str());
        move(curl, object, {&model_[offset], std::min(kObjectBytes, model_.size() - offset)});
      }
    });
  }

  const std::string endpoint_ = setting("AWS_ENDPOINT_URL");
  std::vector<uint8_t> model_;
  bench::Contents contents_;
  std::vector<uint32_t> crcs_;
  std::vector<CURL*> connections_;
};

}  // namespace

int main(int argc, char** argv) {
  size_t bytes = 0;
  for (const bench::Spec& spec : bench::read_workload(argc, argv)) bytes += 4 * spec.elements;
  Transfer transfer(bytes);
  return bench::serve({
      {"save", [&](auto& folder) { return transfer.save(folder); }},
      {"restore", [&](auto& folder) { return transfer.restore(folder); }},
  });
}
