// The methods of Bucket that list objects and uploads, page by page.

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/text.h"
#include "cloud/bucket.h"
#include "cloud/xml.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

// Calls `read_page` with each page. It gives what asks for the next, or nothing to stop.
absl::Status for_each_page(Client& client, const std::string& verb, const std::string& prefix,
                           Query query,
                           absl::FunctionRef<absl::StatusOr<Query>(std::string_view)> read_page) {
  // XML cannot hold every byte that a key can.
  query.insert({{"encoding-type", "url"}, {"prefix", prefix}});
  std::set<Query> asked;
  Query next;
  do {
    if (!asked.insert(next).second) {
      return client.failure(verb, prefix, absl::InternalError("the server's pages go in a circle"));
    }
    Call call = {verb, "GET", prefix, query};
    call.query.insert(next.begin(), next.end());
    call.is_listing = true;
    call.read_reply = [&](const HttpResponse& reply) -> absl::Status {
      TFCKPT_ASSIGN_OR_RETURN(next, read_page(reply.body));
      return absl::OkStatus();
    };
    const absl::Status status = client.send(std::move(call));
    // An empty listing is no error, so this is a server that took the bucket's name for a key.
    if (absl::IsNotFound(status)) {
      return absl::FailedPreconditionError(
          internal::cat(status.message(), "; check that the endpoint does not name a bucket"));
    }
    TFCKPT_RETURN_IF_ERROR(status);
  } while (!next.empty());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<internal::ObjectListing> Bucket::list(const std::string& prefix, size_t most) {
  size_t page_keys = client_.config().page_keys;
  // One more, for an object that is named like the prefix. Consoles make one to show a folder.
  if (most > 0 && most < page_keys) page_keys = most + 1;
  Query query = {{"list-type", "2"}, {"delimiter", "/"}, {"max-keys", internal::cat(page_keys)}};

  internal::ObjectListing listing;
  std::set<std::string> folders;
  const auto read_page = [&](std::string_view body) -> absl::StatusOr<Query> {
    TFCKPT_ASSIGN_OR_RETURN(ObjectPage page, read_object_page(body, client_.dialect()));
    const auto name_in = [&](const std::string& key) -> absl::StatusOr<std::string> {
      if (internal::starts_with(key, prefix)) return key.substr(prefix.size());
      return absl::InternalError("the server listed the unrelated key " + internal::quote(key));
    };
    for (internal::ObjectListing::Entry& object : page.objects) {
      TFCKPT_ASSIGN_OR_RETURN(std::string name, name_in(object.name));
      if (name.empty()) continue;
      if (object.info.version.empty()) {
        return absl::FailedPreconditionError("the server listed no version for " +
                                             internal::quote(name));
      }
      listing.objects.push_back({std::move(name), std::move(object.info)});
    }
    for (const std::string& longer : page.prefixes) {
      TFCKPT_ASSIGN_OR_RETURN(const std::string name, name_in(longer));
      if (name.size() > 1) folders.insert(name.substr(0, name.size() - 1));
    }
    const bool has_enough = most > 0 && listing.objects.size() + folders.size() >= most;
    return has_enough ? Query() : page.next;
  };
  TFCKPT_RETURN_IF_ERROR(for_each_page(client_, "list", prefix, std::move(query), read_page));
  listing.folders.assign(folders.begin(), folders.end());
  return listing;
}

absl::StatusOr<std::vector<Bucket::Upload>> Bucket::uploads_of(const std::string& key) {
  std::vector<Upload> uploads;
  const auto read_page = [&](std::string_view body) -> absl::StatusOr<Query> {
    TFCKPT_ASSIGN_OR_RETURN(const UploadPage page, read_upload_page(body, key));
    uploads.insert(uploads.end(), page.uploads.begin(), page.uploads.end());
    return page.next;
  };
  TFCKPT_RETURN_IF_ERROR(
      for_each_page(client_, "list the uploads of", key, {{"uploads", ""}}, read_page));
  return uploads;
}

}  // namespace tfckpt::cloud
