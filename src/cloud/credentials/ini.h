// The syntax of the AWS config and credentials files.

#ifndef TFCKPT_CLOUD_CREDENTIALS_INI_H_
#define TFCKPT_CLOUD_CREDENTIALS_INI_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cloud/credentials/settings.h"

namespace tfckpt::cloud {

// By section name, whose words are joined by one space and lose their quotes: "profile ml".
using IniSections = std::map<std::string, Settings>;

// Reads what the AWS command line and the SDKs read between them:
//
//   [profile "ml"]            # A comment starts a line or follows a space, with # or ;
//   Region: eu-west-1         Names are put in lower case, and end at = or :
//   s3 =
//     addressing_style = path A nested setting, which is called "s3.addressing_style"
//   credential_process = get
//     --json                  Deeper lines that are not settings continue a command
//
// InvalidArgument for any other line, and for a setting with two values. The error gives the
// line's number but none of its text, which may be a secret.
absl::StatusOr<IniSections> parse_ini(std::string_view text);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_INI_H_
