// The protocol's XML documents.
//
// A reader returns Unavailable for a body that is not the whole document, which is how one that
// was cut off looks.

#ifndef TFCKPT_CLOUD_XML_H_
#define TFCKPT_CLOUD_XML_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cloud/address.h"
#include "cloud/dialect.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::cloud {

struct ErrorDocument {
  // Such as "NoSuchKey".
  std::string code;
  std::string message;
  // Where the bucket really is, in some.
  std::string region;
};

// None if `body` is anything else.
std::optional<ErrorDocument> read_error(std::string_view body);

// The text of <root><field>, which must not be empty.
absl::StatusOr<std::string> read_field(std::string_view body, const char* root, const char* field);
// Only checks that the document is a <root>.
absl::Status read_result(std::string_view body, const char* root);

// In both kinds of page `next` is what to add to the query for the next one. It is empty on the
// last.
struct ObjectPage {
  // These names are whole keys.
  std::vector<internal::ObjectListing::Entry> objects;
  std::vector<std::string> prefixes;
  Query next;
};
struct UploadPage {
  std::vector<internal::Upload> uploads;
  Query next;
};
absl::StatusOr<ObjectPage> read_object_page(std::string_view body, Dialect dialect);
// Leaves out the uploads of other keys.
absl::StatusOr<UploadPage> read_upload_page(std::string_view body, const std::string& key);

// The body of the request that completes an upload.
std::string write_parts(const std::vector<internal::UploadedPart>& parts, bool with_checksums);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_XML_H_
