#include "tfckpt/graph.h"

#include "absl/strings/str_join.h"
#include "summary/event_testing.h"
#include "tfckpt/variables.h"

namespace tfckpt::test {
namespace {

using GraphTest = SimulatedRun;

std::vector<std::string> lines_of(const Graph& graph) {
  std::vector<std::string> lines;
  for (const GraphNode& node : graph.nodes()) {
    lines.push_back(node.name + " = " + node.op + "(" + absl::StrJoin(node.inputs, ", ") + ")" +
                    (node.shape ? node.shape->to_string() : ""));
  }
  return lines;
}

TEST_F(GraphTest, ComesBackAsItWasBuilt) {
  Graph graph;
  graph.op("y", "MatMul", {"x:0", "w", "^x"}, Shape{-1, 2})
      .input("x", {-1, 3}, DType::kInt64)
      .variable("w", {})
      .add({"z", "Relu", {"y"}, {}, DType::kInvalid, "/gpu:0"});
  ASSERT_OK(open().graph(graph));
  const Graph read = events().back().graph;
  EXPECT_THAT(lines_of(read),
              ::testing::ElementsAre("y = MatMul(x:0, w, ^x)[-1, 2]", "x = Placeholder()[-1, 3]",
                                     "w = VariableV2()[]", "z = Relu(y)"));
  EXPECT_EQ(read.nodes().at(1).dtype, DType::kInt64);
  EXPECT_EQ(read.nodes().at(3).device, "/gpu:0");
}

TEST_F(GraphTest, ByDefaultGathersTheVariablesByScope) {
  std::vector<float> data(2);
  int64_t step = 0;
  Variables variables;
  variables.add("net/dense/kernel", data, {1, 2}).add("net/dense/group", data).add("a:b", data);
  variables.add("global_step", step).add("tfckpt_state/best", data);
  variables.add_slice("net/table", data, {4}, {{0}, {2}});
  variables.add_slice("net/table", data, {4}, {{2}, {2}});
  ASSERT_OK(open().graph(variables));
  EXPECT_THAT(lines_of(events().back().graph),
              ::testing::ElementsAre("net/dense/kernel = VariableV2()[1, 2]",
                                     "net/dense/group = VariableV2()[2]", "a_b = VariableV2()[2]",
                                     "net/table = VariableV2()[4]",
                                     "net/dense/group_ = Group(net/dense/kernel, net/dense/group)",
                                     "net/group = Group(net/table, net/dense/group_)",
                                     "model = Group(a_b, net/group)"));
}

TEST_F(GraphTest, IsRefusedIfTensorBoardCouldNotDrawIt) {
  const std::pair<Graph, const char*> cases[] = {
      {Graph().input("", {}), "needs a name"},
      {Graph().input("x:0", {}), "without ':'"},
      {Graph().op("x", "", {}), "needs an op"},
      {Graph().op("x", "\xFF", {}), "UTF-8"},
      {Graph().input("x", {}).input("x", {}), "\"x\" appears twice"},
      {Graph().op("y", "Neg", {"x"}), "input \"x\", which names no node"},
      {Graph().input("x", {}).op("y", "Neg", {"x:"}), "names no node"},
  };
  SummaryWriter writer = open();
  for (const auto& [graph, message] : cases) {
    EXPECT_ERROR(writer.graph(graph), kInvalidArgument, message);
  }
  ASSERT_OK(writer.close());
  EXPECT_FALSE(history().has_graph);
}

}  // namespace
}  // namespace tfckpt::test
