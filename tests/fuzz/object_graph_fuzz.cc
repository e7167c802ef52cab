// The object graph of a tf.train.Checkpoint, and the searches in it.

#include <string>
#include <vector>

#include "fuzz/fuzz.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/object_graph.h"
#include "tfckpt/saver.h"

namespace tfckpt::fuzz {
namespace {

std::string stored_graph(const std::string& path, const std::shared_ptr<FileSystem>& fs) {
  ReaderOptions options;
  options.file_system = fs;
  const absl::StatusOr<CheckpointReader> reader = CheckpointReader::open(path, options);
  require_ok(reader.status());
  const absl::StatusOr<Tensor> graph = reader->get_tensor(kObjectGraphKey);
  require_ok(graph.status());
  return graph->values<std::string>()->front();
}

std::vector<std::string> object_graph_seeds() {
  float x = 0;
  Variables variables;
  variables.add("net/layers/0/a.b", x).add("net/w", x).add(slot_path("net/w", "adam", "m"), x);
  SaverOptions options;
  options.write_object_graph = true;
  options.file_system = std::make_shared<test::SimulatedFileSystem>();
  absl::StatusOr<Saver> saver = Saver::open(variables, "/run/m", options);
  require_ok(saver.status());
  require_ok(saver->save(1).status());
  return {stored_graph("/run", options.file_system),
          stored_graph(test::data_path("tensorflow/object_adam"), nullptr),
          stored_graph(test::data_path("tensorflow/object_iterator"), nullptr)};
}

bool fuzz_object_graph(std::string_view input) {
  const absl::StatusOr<ObjectGraph> graph = ObjectGraph::parse(input);
  if (!graph.ok()) return false;
  const std::string bytes = graph->serialize();
  const absl::StatusOr<ObjectGraph> again = ObjectGraph::parse(bytes);
  require_ok(again.status());
  require(again->serialize() == bytes, "a graph survives serialising");

  // Searches for what the graph itself mentions get furthest.
  const std::vector<ObjectNode>& nodes = graph->nodes();
  for (const ObjectNode& node : nodes) {
    for (const ObjectNode::Slot& slot : node.slots) {
      require(slot.variable < nodes.size() && slot.node < nodes.size(), "slots are nodes");
    }
    for (const ObjectNode::Child& child : node.children) {
      require(child.node < nodes.size(), "children are nodes");
      graph->find_by_path(child.name + "/" + child.name).IgnoreError();
    }
    for (const ObjectNode::Attribute& attribute : node.attributes) {
      const std::string& key = attribute.checkpoint_key;
      const std::string path = key.substr(0, key.find("/.ATTRIBUTES"));
      graph->find_by_path(path).IgnoreError();
      graph->find_by_name(attribute.full_name).IgnoreError();
      graph->find_slot(path, "m").IgnoreError();
    }
  }
  return true;
}

const Target kObjectGraphTarget("object_graph", object_graph_seeds, fuzz_object_graph);

}  // namespace
}  // namespace tfckpt::fuzz
