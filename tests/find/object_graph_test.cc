#include "tfckpt/object_graph.h"

#include <string>
#include <vector>

#include "checkpoint/reserved_names.h"
#include "format/crafted.h"
#include "format/graph/object_nodes.h"
#include "publish/graphs.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"

namespace tfckpt::test {
namespace {

std::string key_at(const std::string& path) { return path + "/.ATTRIBUTES/VARIABLE_VALUE"; }

absl::StatusOr<ObjectGraph> graph_of(const std::vector<std::string_view>& names) {
  TFCKPT_ASSIGN_OR_RETURN(auto nodes,
                          internal::build_object_nodes(names, internal::ObjectLayout::kCheckpoint));
  return ObjectGraph::from_nodes(std::move(nodes));
}

TEST(ObjectGraphTest, SerializesTensorFlowsGraphsToTheirOwnBytes) {
  for (const std::string name : {"object_adam", "object_keras", "object_iterator", "saved_model"}) {
    ASSERT_OK_AND_ASSIGN(const auto reader,
                         CheckpointReader::open(data_path("tensorflow/" + name)));
    ASSERT_OK_AND_ASSIGN(const ObjectGraph graph, ObjectGraph::read(reader));
    EXPECT_TRUE(graph.serialize() ==
                reader.get_tensor(kObjectGraphKey)->to_vector<std::string>()->at(0))
        << name;
  }
  EXPECT_ERROR(ObjectGraph::read(CheckpointReader::open(data_path("tensorflow/basic")).value()),
               kNotFound, "name-based");
}

TEST(ObjectGraphTest, FindsAVariableByAnyRouteOrItsOwnName) {
  std::vector<ObjectNode> nodes(5);
  nodes[0].children = {{"root", 0}, {"a.b/c", 1}, {"net", 2}};
  nodes[1].attributes = {{"VARIABLE_VALUE", "dense/kernel", "first"}};
  nodes[2].children = {{"tied.w", 1}, {"x", 3}, {"y", 4}};
  nodes[3].attributes = {{"VARIABLE_VALUE", "Variable", "second"}};
  nodes[4].attributes = {{"VARIABLE_VALUE", "Variable", "third"}};
  ASSERT_OK_AND_ASSIGN(const ObjectGraph graph, ObjectGraph::from_nodes(nodes));
  for (const char* path : {"a..b.Sc", "root/root/net/tied..w", "net/tied.w",
                           "net/tied.w/.ATTRIBUTES/VARIABLE_VALUE"}) {
    EXPECT_EQ(graph.find_by_path(path).value_or(path), "first");
  }
  EXPECT_EQ(graph.find_by_name("dense/kernel:0").value(), "first");
  EXPECT_ERROR(graph.find_by_name("Variable"), kFailedPrecondition, "\"second\", \"third\"");
  EXPECT_ERROR(graph.find_by_name("kernel"), kNotFound, "\"kernel\"");
  EXPECT_ERROR(graph.find_by_path("net/z/w"), kNotFound, "\"net\" has no child \"z\"",
               "\"x\", \"y\"");
  EXPECT_ERROR(graph.find_by_path("net"), kNotFound, "no variable");
}

TEST(ObjectGraphTest, FindsASlotInTheOptimizerThatHasIt) {
  const std::string m = slot_path("net/w", "adam", "m");
  const std::string v = slot_path(key_at("net/w"), "adam", "v");
  const std::string other_m = slot_path("net/w", "", "m");
  ASSERT_OK_AND_ASSIGN(const ObjectGraph graph, graph_of({m, v, "net/w", other_m}));
  EXPECT_EQ(m, "net/w/.OPTIMIZER_SLOT/adam/m");
  EXPECT_EQ(graph.find_slot("net/w:0", "v").value(), key_at(v));
  EXPECT_ERROR(graph.find_slot("net/w", "m"), kFailedPrecondition, m, other_m);
  EXPECT_EQ(graph.find_by_path(m).value(), key_at(m));
  EXPECT_EQ(graph.find_by_path(other_m).value(), key_at(other_m));
  EXPECT_ERROR(graph.find_slot("net/w", "momentum"), kNotFound, "\"momentum\"", "\"net/w\"");
}

TEST(ObjectGraphTest, RefusesNamesThatMakeNoGraph) {
  EXPECT_ERROR(graph_of({"w", key_at("w")}), kInvalidArgument, "same object");
  EXPECT_ERROR(graph_of({"a.b", key_at("a..b")}), kInvalidArgument, "same object");
  EXPECT_ERROR(graph_of({"a..b", key_at("a..b")}), kInvalidArgument, "same object");
  EXPECT_ERROR(graph_of({"v", slot_path("w", "adam", "m")}), kInvalidArgument, "slot of \"w\"");
  for (const char* name :
       {"mod\xE8le", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE6\xA8"}) {
    EXPECT_ERROR(graph_of({name}), kInvalidArgument, "UTF-8");
  }
}

TEST(ObjectGraphTest, RefusesDamagedGraphs) {
  const auto with_node = [](const std::string& node) {
    return ObjectGraph::parse(bytes_field(1, node));
  };
  EXPECT_OK(with_node(bytes_field(1, bytes_field(2, "\xFF"))));
  EXPECT_ERROR(with_node(bytes_field(1, number_field(1, 1))), kDataLoss, "outside");
  EXPECT_ERROR(with_node(bytes_field(1, number_field(1, -1))), kDataLoss, "outside");
  EXPECT_ERROR(with_node(bytes_field(3, number_field(3, 7))), kDataLoss, "outside");
  EXPECT_ERROR(ObjectGraph::parse(""), kDataLoss, "no root");
  EXPECT_ERROR(ObjectGraph::parse("\x0A\x7F"), kDataLoss, "malformed");
  std::string empty_nodes;
  for (int i = 0; i < 300000; ++i) empty_nodes.append("\x0A\x00", 2);
  EXPECT_ERROR(ObjectGraph::parse(empty_nodes), kDataLoss, "malformed");
}

TEST(ObjectGraphTest, OnlyTheUsersVariablesAndTheCounterBecomeObjects) {
  std::vector<TensorView> views(4);
  views[0].name = "w";
  views[1].name = key_at("v");
  views[2].name = "tfckpt_state/hook";
  views[3].name = "global_step";
  ASSERT_OK(internal::make_object_based(views, 7, 3));
  std::vector<std::string> keys;
  for (const TensorView& view : views) {
    keys.push_back(view.name);
    EXPECT_EQ(internal::is_bookkeeping(view.name), keys.size() > 2) << view.name;
  }
  ASSERT_EQ(keys,
            (std::vector<std::string>{key_at("w"), key_at("v"), "tfckpt_state/hook", "global_step",
                                      key_at("save_counter"), std::string(kObjectGraphKey)}));
  EXPECT_EQ(*static_cast<int64_t*>(views[4].data), 7);
  EXPECT_EQ(ObjectGraph::parse(*static_cast<std::string*>(views[5].data)).value().nodes().size(),
            4);
  EXPECT_FALSE(internal::is_bookkeeping("tfckpt_states"));
  EXPECT_ERROR(internal::make_object_based(views, 7, views.size()), kInvalidArgument,
               "_CHECKPOINTABLE");
}

}  // namespace
}  // namespace tfckpt::test
