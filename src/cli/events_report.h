// The forms in which `tfckpt events` prints runs.

#ifndef TFCKPT_CLI_EVENTS_REPORT_H_
#define TFCKPT_CLI_EVENTS_REPORT_H_

#include <map>
#include <ostream>
#include <string>

#include "tfckpt/event_reader.h"

namespace tfckpt::cli {

// By name, which is "." for the path that the user gave.
using Runs = std::map<std::string, RunHistory>;

// A line for each tag.
void print_run_tags(const Runs& runs, std::ostream& out);

// A line for each point of each scalar. No name in it can act as a formula.
void print_runs_csv(const Runs& runs, std::ostream& out);

void print_runs_json(const Runs& runs, std::ostream& out);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_EVENTS_REPORT_H_
