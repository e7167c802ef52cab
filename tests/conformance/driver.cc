// Lets Python call the public API; driver.py is the other end.
//
// A request is one line of words: a command and its arguments. The reply is any number of
// lines that start with "row", and then "ok" or "error", a code and a message. Every word
// is hexadecimal after an "x", so that it can hold any bytes. A string tensor's bytes are
// each element's 8-byte length and then the element.

#include <tfckpt/tfckpt.h>

#include <cstdint>
#include <cstring>
#include <deque>
#include <iostream>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace {

using Words = std::vector<std::string>;

void print(const Words& words) {
  for (const std::string& word : words) std::cout << 'x' << absl::BytesToHexString(word) << ' ';
  std::cout << '\n';
}

Words parse_words(const std::string& line) {
  const auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  Words words;
  std::istringstream in(line);
  for (std::string hex; in >> hex;) {
    std::string& word = words.emplace_back(hex.size() / 2, '\0');
    for (size_t i = 0; i < word.size(); ++i) {
      word[i] = static_cast<char>(digit(hex[2 * i + 1]) * 16 + digit(hex[2 * i + 2]));
    }
  }
  return words;
}

tfckpt::Shape parse_shape(const std::string& text) {
  tfckpt::Shape shape;
  std::istringstream in(text);
  for (int64_t size = 0; in >> size;) shape.push_back(size);
  return shape;
}

std::string join_strings(absl::Span<const std::string> elements) {
  std::string bytes;
  for (const std::string& element : elements) {
    const uint64_t size = element.size();
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(element);
  }
  return bytes;
}

Words split_strings(const std::string& bytes) {
  Words elements;
  for (uint64_t at = 0, size = 0; at < bytes.size(); at += sizeof(size) + size) {
    std::memcpy(&size, &bytes[at], sizeof(size));
    elements.push_back(bytes.substr(at + sizeof(size), size));
  }
  return elements;
}

void print_tensor(const std::string& name, tfckpt::DType dtype, const tfckpt::Shape& shape,
                  const std::string& bytes) {
  print({"row", name, tfckpt::dtype_name(dtype), absl::StrJoin(shape, " "), bytes});
}

absl::Status print_tensor(const std::string& name, const absl::StatusOr<tfckpt::Tensor>& tensor) {
  TFCKPT_RETURN_IF_ERROR(tensor.status());
  print_tensor(name, tensor->dtype(), tensor->shape(),
               tfckpt::holds_strings(tensor->dtype())
                   ? join_strings(*tensor->values<std::string>())
                   : std::string(tensor->bytes().begin(), tensor->bytes().end()));
  return absl::OkStatus();
}

// The variables that Python has sent.
class Model final : public tfckpt::Source {
 public:
  // name, dtype, shape, bytes, 1 if frozen or 2 if incremental, and for a slice its start and
  // shape.
  void bind(const Words& arguments) {
    Held& held = held_.emplace_back();
    tfckpt::TensorView& view = held.view;
    view.name = arguments.at(0);
    view.dtype = tfckpt::dtype_from_name(arguments.at(1)).value();
    view.shape = parse_shape(arguments.at(2));
    view.frozen = arguments.at(4) == "1";
    view.incremental = arguments.at(4) == "2";
    if (arguments.size() > 5)
      view.box = {parse_shape(arguments.at(5)), parse_shape(arguments.at(6))};
    if (tfckpt::holds_strings(view.dtype)) {
      held.strings = split_strings(arguments[3]);
      view.data = held.strings.data();
    } else {
      held.bytes.assign(arguments[3].begin(), arguments[3].end());
      view.data = held.bytes.data();
    }
  }

  void clear() { held_.clear(); }

  void print_values() const {
    for (const auto& [view, bytes, strings] : held_) {
      print_tensor(view.name, view.dtype, view.held_shape(),
                   join_strings(strings).append(bytes.begin(), bytes.end()));
    }
  }

  absl::Status list(std::vector<tfckpt::TensorView>& views) override {
    for (const Held& held : held_) views.push_back(held.view);
    return absl::OkStatus();
  }

 private:
  struct Held {
    tfckpt::TensorView view;
    std::vector<char> bytes;
    Words strings;
  };
  std::deque<Held> held_;
};

absl::Status read_tensors(const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const auto reader, tfckpt::CheckpointReader::open(path));
  for (const tfckpt::StoredTensor& stored : reader.tensors()) {
    TFCKPT_RETURN_IF_ERROR(print_tensor(stored.name, reader.get_tensor(stored.name)));
  }
  return absl::OkStatus();
}

// path, name, and for a box its start and shape.
absl::Status read_tensor(const Words& arguments) {
  TFCKPT_ASSIGN_OR_RETURN(const auto reader, tfckpt::CheckpointReader::open(arguments.at(0)));
  const std::string& name = arguments.at(1);
  if (arguments.size() == 2) return print_tensor(name, reader.get_tensor(name));
  return print_tensor(
      name, reader.get_tensor(name, {parse_shape(arguments[2]), parse_shape(arguments.at(3))}));
}

absl::Status print_state(const std::string& directory) {
  TFCKPT_ASSIGN_OR_RETURN(const auto state, tfckpt::get_checkpoint_state(directory));
  print({"row", state.model_checkpoint_path,
         absl::StrFormat("%.17g", state.last_preserved_timestamp)});
  const std::vector<double>& times = state.all_model_checkpoint_timestamps;
  for (size_t i = 0; i < state.all_model_checkpoint_paths.size(); ++i) {
    print({"row", state.all_model_checkpoint_paths[i],
           times.empty() ? "" : absl::StrFormat("%.17g", times.at(i))});
  }
  return absl::OkStatus();
}

absl::Status print_result(const absl::StatusOr<std::string>& result) {
  if (result.ok()) print({"row", *result});
  return result.status();
}

absl::Status print_result(const absl::StatusOr<tfckpt::RestoreReport>& report) {
  if (report.ok()) print({"row", report->prefix, std::to_string(report->step)});
  return report.status();
}

class Driver {
 public:
  Driver() { variables_.add(model_); }

  absl::Status run(const std::string& command, const Words& arguments) {
    const std::string first = arguments.empty() ? "" : arguments[0];
    if (command == "read") return read_tensors(first);
    if (command == "tensor") return read_tensor(arguments);
    if (command == "state") return print_state(first);
    if (command == "latest") return print_result(tfckpt::latest_checkpoint(first));
    if (command == "update_state") {
      return tfckpt::update_checkpoint_state(
          first, {arguments.back(), {arguments.begin() + 1, arguments.end()}, {}, 0});
    }
    if (command == "meta") return tfckpt::write_meta_graph(first);
    if (command == "export") return tfckpt::export_saved_model(variables_, first);
    if (command == "write") return write(arguments);
    if (command == "restore") return print_result(tfckpt::Restorer(variables_).restore(first));
    if (command == "open") return open(arguments);
    if (command == "save") return print_result(saver_.value().save(std::stoll(first)));
    if (command == "written")
      return print_result(std::to_string(saver_.value().last_save().value().stats.bytes_written));
    if (command == "wait") return saver_.value().wait();
    if (command == "resume") return print_result(saver_.value().restore_latest());
    if (command == "bind") {
      model_->bind(arguments);
    } else if (command == "clear") {
      model_->clear();
    } else if (command == "values") {
      model_->print_values();
    } else if (command == "close") {
      saver_.reset();
    } else {
      return absl::UnimplementedError("no command " + command);
    }
    return absl::OkStatus();
  }

 private:
  // prefix, alignment, max_shard_bytes.
  absl::Status write(const Words& arguments) {
    tfckpt::WriterOptions options;
    options.overwrite = true;
    options.alignment = std::stoul(arguments.at(1));
    options.max_shard_bytes = std::stoul(arguments.at(2));
    TFCKPT_ASSIGN_OR_RETURN(auto writer, tfckpt::CheckpointWriter::open(arguments[0], options));
    TFCKPT_RETURN_IF_ERROR(writer.add(variables_));
    return writer.finish();
  }

  // prefix, and then options' names and values in turn.
  absl::Status open(const Words& arguments) {
    tfckpt::SaverOptions options;
    for (size_t i = 1; i < arguments.size(); i += 2) {
      const std::string& name = arguments[i];
      const int value = name == "mirror" ? 0 : std::stoi(arguments.at(i + 1));
      if (name == "mirror") {
        options.mirror = arguments.at(i + 1);
      } else if (name == "max_to_keep") {
        options.max_to_keep = value;
      } else if (name == "alignment") {
        options.alignment = static_cast<size_t>(value);
      } else if (name == "pad_step_number") {
        options.pad_step_number = value != 0;
      } else if (name == "save_relative_paths") {
        options.save_relative_paths = value != 0;
      } else if (name == "write_object_graph") {
        options.write_object_graph = value != 0;
      } else if (name == "write_meta_graph") {
        options.write_meta_graph = value != 0;
      } else {
        return absl::UnimplementedError("no option " + name);
      }
    }
    saver_.reset();
    TFCKPT_ASSIGN_OR_RETURN(saver_, tfckpt::Saver::open(variables_, arguments.at(0), options));
    return absl::OkStatus();
  }

  std::shared_ptr<Model> model_ = std::make_shared<Model>();
  tfckpt::Variables variables_;
  std::optional<tfckpt::Saver> saver_;
};

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): a malformed request should end the test.
  std::ios::sync_with_stdio(false);
  Driver driver;
  for (std::string line; std::getline(std::cin, line);) {
    const Words words = parse_words(line);
    const absl::Status status = driver.run(words.at(0), {words.begin() + 1, words.end()});
    print(status.ok() ? Words{"ok"}
                      : Words{"error", absl::StatusCodeToString(status.code()),
                              std::string(status.message())});
    std::cout.flush();
  }
}
