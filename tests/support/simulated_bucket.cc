#include "support/simulated_bucket.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/match.h"
#include "base/crc32c.h"

namespace tfckpt::test {

using internal::ObjectInfo;
using internal::Payload;
using internal::Upload;
using internal::VersionCondition;

class SimulatedBucket::Client final : public internal::ObjectStore {
 public:
  Client(std::shared_ptr<SimulatedBucket> bucket, Hook hook, internal::ObjectStoreSettings settings)
      : bucket_(std::move(bucket)), hook_(std::move(hook)), settings_(settings) {}

  internal::ObjectStoreSettings settings() const override { return settings_; }

  absl::StatusOr<ObjectInfo> head(const std::string& key) override {
    return send<absl::StatusOr<ObjectInfo>>(
        "head", key, [key](SimulatedBucket& b) -> absl::StatusOr<ObjectInfo> {
          if (b.objects_.count(key) == 0) return no_such(key);
          return b.objects_[key].info;
        });
  }

  absl::StatusOr<internal::ObjectStart> get(const std::string& key, size_t most) override {
    using Result = absl::StatusOr<internal::ObjectStart>;
    return send<Result>("get", key, [key, most](SimulatedBucket& b) -> Result {
      if (b.objects_.count(key) == 0) return no_such(key);
      const Object& object = b.objects_[key];
      b.downloaded_ += std::min(most, object.bytes.size());
      return internal::ObjectStart{object.info, object.bytes.substr(0, most)};
    });
  }

  absl::Status read(const std::string& key, const std::string& version, uint64_t offset,
                    absl::Span<uint8_t> out) override {
    using Result = absl::StatusOr<std::string>;
    const Result bytes =
        send<Result>("read", key, [=, size = out.size()](SimulatedBucket& b) -> Result {
          if (b.objects_.count(key) == 0) return no_such(key);
          const Object& object = b.objects_[key];
          if (object.info.version != version) return absl::AbortedError(key + " has changed");
          if (offset + size > object.bytes.size())
            return absl::InvalidArgumentError("a range past the end of " + key);
          b.downloaded_ += size;
          return object.bytes.substr(offset, size);
        });
    if (bytes.ok()) bytes->copy(reinterpret_cast<char*>(out.data()), out.size());
    return bytes.status();
  }

  absl::StatusOr<internal::ObjectListing> list(const std::string& prefix,
                                               size_t /*most*/) override {
    return send<absl::StatusOr<internal::ObjectListing>>(
        "list", prefix, [prefix](SimulatedBucket& b) {
          internal::ObjectListing listing;
          for (const auto& [key, object] : b.objects_) {
            if (!absl::StartsWith(key, prefix)) continue;
            const std::string rest = key.substr(prefix.size());
            const std::string name = rest.substr(0, rest.find('/'));
            if (name == rest) {
              listing.objects.push_back({name, object.info});
            } else if (listing.folders.empty() || listing.folders.back() != name) {
              listing.folders.push_back(name);
            }
          }
          return listing;
        });
  }

  absl::StatusOr<std::string> put(const std::string& key, Payload payload,
                                  const VersionCondition& condition) override {
    using Result = absl::StatusOr<std::string>;
    if (!is_intact(payload)) return absl::InvalidArgumentError("a wrong checksum for " + key);
    return send<Result>("put", key, [=, bytes = text_of(payload)](SimulatedBucket& b) -> Result {
      const bool absent = b.objects_.count(key) == 0;
      const bool holds =
          !condition || (absent ? *condition == internal::kAbsent || b.rules_.version_matches_absent
                                : *condition == b.objects_[key].info.version);
      if (!holds && b.rules_.heeds_write_conditions)
        return absl::AlreadyExistsError(key + " is at another version");
      b.uploaded_ += bytes.size();
      return b.store(key, bytes);
    });
  }

  absl::Status remove(const std::string& key, const VersionCondition& condition) override {
    return send<absl::Status>("remove", key, [=](SimulatedBucket& b) {
      if (b.objects_.count(key) != 0 && condition && b.rules_.heeds_removal_conditions &&
          *condition != b.objects_[key].info.version) {
        return absl::AlreadyExistsError(key + " is at another version");
      }
      b.objects_.erase(key);
      return absl::OkStatus();
    });
  }

  absl::Status copy(const std::string& from, const ObjectInfo& info,
                    const std::string& to) override {
    return send<absl::Status>("copy", to, [=](SimulatedBucket& b) {
      if (b.objects_.count(from) == 0) return no_such(from);
      if (b.objects_[from].info.version != info.version)
        return absl::AbortedError(from + " has changed");
      b.store(to, b.objects_[from].bytes);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<Upload> begin_upload(const std::string& key) override {
    return send<absl::StatusOr<Upload>>("begin", key, [key](SimulatedBucket& b) {
      const std::string id = std::to_string(++b.serial_);
      b.uploads_[id].key = key;
      return Upload{key, id};
    });
  }

  absl::StatusOr<internal::UploadedPart> put_part(const Upload& upload, int number,
                                                  Payload payload) override {
    using Result = absl::StatusOr<internal::UploadedPart>;
    if (!is_intact(payload))
      return absl::InvalidArgumentError("a wrong checksum for " + upload.key);
    return send<Result>("part", upload.key,
                        [=, bytes = text_of(payload)](SimulatedBucket& b) -> Result {
                          if (b.uploads_.count(upload.id) == 0)
                            return no_such("upload of " + upload.key);
                          b.uploads_[upload.id].parts[number] = bytes;
                          b.uploaded_ += bytes.size();
                          return internal::UploadedPart{std::to_string(number), payload.crc32c};
                        });
  }

  absl::Status complete_upload(const Upload& upload,
                               const std::vector<internal::UploadedPart>& parts) override {
    return send<absl::Status>("complete", upload.key, [=](SimulatedBucket& b) {
      if (b.uploads_.count(upload.id) == 0) return no_such("upload of " + upload.key);
      std::map<int, std::string>& stored = b.uploads_[upload.id].parts;
      std::string bytes;
      for (size_t i = 0; i < parts.size(); ++i) {
        const size_t size = stored[static_cast<int>(i)].size();
        // Equal sizes are R2's rule.
        const bool fits = i + 1 == parts.size()
                              ? size <= stored[0].size()
                              : size == stored[0].size() && size >= internal::kSmallestPart;
        if (!fits || parts[i].tag != std::to_string(i))
          return absl::InvalidArgumentError("a wrong part of " + upload.key);
        bytes += stored[static_cast<int>(i)];
      }
      b.store(upload.key, std::move(bytes));
      b.uploads_.erase(upload.id);
      return absl::OkStatus();
    });
  }

  absl::Status abort_upload(const Upload& upload) override {
    return send<absl::Status>("abort", upload.key, [=](SimulatedBucket& b) {
      b.uploads_.erase(upload.id);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::vector<Upload>> uploads_of(const std::string& key) override {
    return send<absl::StatusOr<std::vector<Upload>>>("uploads", key, [key](SimulatedBucket& b) {
      std::vector<Upload> found;
      for (const auto& [id, upload] : b.uploads_) {
        if (upload.key == key) found.push_back({key, id});
      }
      return found;
    });
  }

 private:
  static absl::Status no_such(const std::string& what) {
    return absl::NotFoundError("there is no " + what);
  }
  static std::string text_of(Payload payload) {
    return {reinterpret_cast<const char*>(payload.bytes.data()), payload.bytes.size()};
  }
  static bool is_intact(Payload payload) {
    return internal::crc32c_extend(0, payload.bytes.data(), payload.bytes.size()) == payload.crc32c;
  }

  // `effect` owns all that it needs, since it may run long after the call.
  template <typename Result>
  Result send(const char* kind, const std::string& key,
              const std::function<Result(SimulatedBucket&)>& effect) {
    const BucketRequest request{kind, key, requests_++};
    const Delivery delivery = hook_ ? hook_(request) : Delivery::kAnswered;
    SimulatedBucket& bucket = *bucket_;
    const std::lock_guard lock(bucket.mutex_);
    if (delivery == Delivery::kReplyLost || delivery == Delivery::kRepeated)
      effect(bucket).IgnoreError();
    if (delivery == Delivery::kAnswered || delivery == Delivery::kRepeated) return effect(bucket);
    if (delivery == Delivery::kLate)
      bucket.late_.emplace_back([&bucket, effect] { effect(bucket).IgnoreError(); });
    if (delivery == Delivery::kRefused)
      return absl::PermissionDeniedError("access to " + key + " is denied");
    return absl::UnavailableError("no answer to " + request.kind + " " + key);
  }

  const std::shared_ptr<SimulatedBucket> bucket_;
  const Hook hook_;
  const internal::ObjectStoreSettings settings_;
  std::atomic<int64_t> requests_{0};
};

std::string SimulatedBucket::connect(const std::string& scheme, Hook hook,
                                     internal::ObjectStoreSettings settings) {
  const auto client = std::make_shared<Client>(shared_from_this(), std::move(hook), settings);
  internal::register_url_scheme(scheme, [client](const std::string& /*bucket*/) { return client; });
  return scheme + "://bucket";
}

std::string SimulatedBucket::store(const std::string& key, std::string bytes) {
  const std::string version = rules_.versions_by_content
                                  ? "etag" + std::to_string(std::hash<std::string>()(bytes))
                                  : std::to_string(++serial_);
  const ObjectInfo info{bytes.size(), now_ += 0.25, version};
  objects_[key] = {std::move(bytes), info};
  return version;
}

void SimulatedBucket::deliver_late_requests() {
  const std::lock_guard lock(mutex_);
  for (const std::function<void()>& effect : std::exchange(late_, {})) effect();
}

void SimulatedBucket::advance_clock(double seconds) {
  const std::lock_guard lock(mutex_);
  now_ += seconds;
}

void SimulatedBucket::put(const std::string& key, std::string bytes) {
  const std::lock_guard lock(mutex_);
  store(key, std::move(bytes));
}

bool SimulatedBucket::erase(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return objects_.erase(key) != 0;
}

std::optional<std::string> SimulatedBucket::get(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find(key);
  return found == objects_.end() ? std::nullopt : std::optional(found->second.bytes);
}

std::vector<std::string> SimulatedBucket::names(const std::string& prefix) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [key, object] : objects_) {
    if (absl::StartsWith(key, prefix)) names.push_back(key.substr(prefix.size()));
  }
  return names;
}

size_t SimulatedBucket::unfinished_uploads() const {
  const std::lock_guard lock(mutex_);
  return uploads_.size();
}

uint64_t SimulatedBucket::bytes_downloaded() const {
  const std::lock_guard lock(mutex_);
  return downloaded_;
}

uint64_t SimulatedBucket::bytes_uploaded() const {
  const std::lock_guard lock(mutex_);
  return uploaded_;
}

std::shared_ptr<SimulatedBucket> SimulatedBucket::clone() const {
  const auto copy = std::make_shared<SimulatedBucket>(rules_);
  const std::lock_guard lock(mutex_);
  copy->objects_ = objects_;
  copy->uploads_ = uploads_;
  copy->now_ = now_;
  copy->serial_ = serial_;
  return copy;
}

}  // namespace tfckpt::test
