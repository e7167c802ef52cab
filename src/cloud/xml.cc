#include "cloud/xml.h"

#include <cstddef>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "base/text.h"
#include "cloud/http.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;

absl::Status not_whole(const char* root) {
  return absl::UnavailableError(cat("the reply is not a whole ", root));
}

// Gives the root element, which lives as long as `document`.
absl::StatusOr<pugi::xml_node> load_xml(std::string_view body, const char* root,
                                        pugi::xml_document& document) {
  const bool parsed =
      document.load_buffer(body.data(), body.size(),
                           pugi::parse_default | pugi::parse_ws_pcdata_single, pugi::encoding_utf8);
  if (!parsed || !document.child(root)) return not_whole(root);
  return document.child(root);
}

// A server that encodes keys, as it was asked to, says so.
std::string key_in(pugi::xml_node page, const char* text) {
  return std::string_view(page.child_value("EncodingType")) == "url" ? url_decode(text) : text;
}

// Only this flag says whether a listing is over: a page may be short, or even empty.
absl::StatusOr<bool> is_truncated(pugi::xml_node page) {
  bool truncated = false;
  if (!absl::SimpleAtob(page.child_value("IsTruncated"), &truncated)) return not_whole(page.name());
  return truncated;
}

}  // namespace

std::optional<ErrorDocument> read_error(std::string_view body) {
  if (body.find("<Error") == std::string_view::npos) return std::nullopt;
  pugi::xml_document document;
  const absl::StatusOr<pugi::xml_node> error = load_xml(body, "Error", document);
  if (!error.ok()) return std::nullopt;
  // Google explains itself in Details.
  const std::string details = error->child_value("Details");
  return ErrorDocument{error->child_value("Code"),
                       details.empty() ? error->child_value("Message") : details,
                       error->child_value("Region")};
}

absl::StatusOr<std::string> read_field(std::string_view body, const char* root, const char* field) {
  pugi::xml_document document;
  TFCKPT_ASSIGN_OR_RETURN(const pugi::xml_node result, load_xml(body, root, document));
  std::string text = result.child_value(field);
  if (text.empty()) return not_whole(root);
  return text;
}

absl::Status read_result(std::string_view body, const char* root) {
  pugi::xml_document document;
  return load_xml(body, root, document).status();
}

absl::StatusOr<ObjectPage> read_object_page(std::string_view body, Dialect dialect) {
  pugi::xml_document document;
  TFCKPT_ASSIGN_OR_RETURN(const pugi::xml_node root, load_xml(body, "ListBucketResult", document));
  ObjectPage page;
  for (const pugi::xml_node object : root.children("Contents")) {
    internal::ObjectInfo info;
    info.version =
        unquoted_etag(object.child_value(dialect == Dialect::kGoogle ? "Generation" : "ETag"));
    absl::Time modified;
    if (!absl::SimpleAtoi(object.child_value("Size"), &info.size) ||
        !absl::ParseTime(absl::RFC3339_full, object.child_value("LastModified"), &modified,
                         nullptr)) {
      return not_whole(root.name());
    }
    info.modified = absl::ToDoubleSeconds(modified - absl::UnixEpoch());
    page.objects.push_back({key_in(root, object.child_value("Key")), std::move(info)});
  }
  for (const pugi::xml_node common : root.children("CommonPrefixes")) {
    for (const pugi::xml_node prefix : common.children("Prefix")) {
      page.prefixes.push_back(key_in(root, prefix.child_value()));
    }
  }
  TFCKPT_ASSIGN_OR_RETURN(const bool truncated, is_truncated(root));
  if (truncated) page.next = {{"continuation-token", root.child_value("NextContinuationToken")}};
  return page;
}

absl::StatusOr<UploadPage> read_upload_page(std::string_view body, const std::string& key) {
  pugi::xml_document document;
  TFCKPT_ASSIGN_OR_RETURN(const pugi::xml_node root,
                          load_xml(body, "ListMultipartUploadsResult", document));
  UploadPage page;
  for (const pugi::xml_node upload : root.children("Upload")) {
    // SeaweedFS says that it has encoded these keys, and has not.
    const char* const listed = upload.child_value("Key");
    if (listed == key || key_in(root, listed) == key) {
      page.uploads.push_back({key, upload.child_value("UploadId")});
    }
  }
  TFCKPT_ASSIGN_OR_RETURN(const bool truncated, is_truncated(root));
  if (truncated) {
    page.next = {{"key-marker", key_in(root, root.child_value("NextKeyMarker"))},
                 {"upload-id-marker", root.child_value("NextUploadIdMarker")}};
  }
  return page;
}

std::string write_parts(const std::vector<internal::UploadedPart>& parts, bool with_checksums) {
  std::string body = "<CompleteMultipartUpload>";
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string tag = absl::StrReplaceAll(parts[i].tag, {{"&", "&amp;"}, {"<", "&lt;"}});
    body += cat("<Part><PartNumber>", i + 1, "</PartNumber><ETag>", tag, "</ETag>");
    if (with_checksums) {
      body += cat("<ChecksumCRC32C>", checksum_in_base64(parts[i].crc32c), "</ChecksumCRC32C>");
    }
    body += "</Part>";
  }
  return body + "</CompleteMultipartUpload>";
}

}  // namespace tfckpt::cloud
