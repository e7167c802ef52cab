#include "cli/man_page.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tfckpt/version.h"

namespace tfckpt::cli {
namespace {

// Lines that roff prints as they are, so that they can be pasted into a shell. "\&" keeps a
// leading dot from being taken for a request.
std::string roff_text(const std::string& text) {
  return absl::StrCat("\\&",
                      absl::StrReplaceAll(text, {{"\\", "\\e"},
                                                 {"-", "\\-"},
                                                 {"'", "\\(aq"},
                                                 {"`", "\\(ga"},
                                                 {"^", "\\(ha"},
                                                 {"~", "\\(ti"},
                                                 {"\n", "\n\\&"}}),
                      "\n");
}

std::string roff_parameters(const std::vector<Parameter>& parameters) {
  std::string text;
  for (const Parameter& parameter : parameters) {
    absl::StrAppend(&text, ".TP\n.B\n", roff_text(parameter.term()),
                    roff_text(parameter.meaning()));
  }
  return text;
}

}  // namespace

std::string man_page(const std::vector<Usage>& commands) {
  std::string text = absl::StrCat(
      ".TH TFCKPT 1 \"\" \"tfckpt " TFCKPT_VERSION_STRING "\" \"User Commands\"\n.nh\n.ad l\n",
      ".SH NAME\ntfckpt \\- ", kPurpose, "\n.SH SYNOPSIS\n.B\n", roff_text(kMainSynopsis),
      ".SH DESCRIPTION\n", roff_text(kCommonRules));
  for (const Usage& usage : commands) {
    absl::StrAppend(&text, ".TP 10\n.B\n", roff_text(usage.name), roff_text(usage.summary + "."));
  }
  absl::StrAppend(&text, ".SH OPTIONS\n", roff_parameters(main_options()), ".SH COMMANDS\n");
  for (const Usage& usage : commands) {
    absl::StrAppend(&text, ".SS\n", roff_text(usage.synopsis()),
                    roff_text(absl::StrCat(usage.summary, ". ", usage.details)),
                    roff_parameters(usage.parameters));
    for (const std::string& note : usage.notes) absl::StrAppend(&text, ".PP\n", roff_text(note));
    for (const Usage::Example& example : usage.examples) {
      absl::StrAppend(&text, ".PP\n.EX\n", roff_text(usage.text_of(example, "")), ".EE\n");
    }
  }
  return text;
}

}  // namespace tfckpt::cli
