// Models in Hugging Face's layout, in and out. tests/conformance has the real libraries.

#include <cmath>
#include <filesystem>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "support/testing.h"
#include "support/thread_group.h"
#include "tfckpt/cast.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/saver.h"

namespace tfckpt::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class PublishedModelTest : public ::testing::Test {
 protected:
  using Floats = std::vector<float>;
  using Strings = std::vector<std::string>;

  static Floats from(float first, size_t count) {
    Floats values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
  }

  static Strings names_at(const std::string& path) {
    Strings names;
    const auto listed = list_variables(path).value();
    for (const auto& [name, shape] : listed) names.push_back(name);
    return names;
  }

  static Floats values_at(const std::string& path, const std::string& name) {
    return cast(load_variable(path, name).value(), DType::kFloat32)->to_vector<float>().value();
  }

  // Two tensors, in one file or in two shards.
  void publish(const std::string& path, bool sharded = false) {
    SafetensorsOptions options;
    options.max_shard_bytes = sharded ? 1 : 0;
    ASSERT_OK(export_safetensors(
        Variables().add("h.0.weight", weight_, {2, 3}).add("h.0.bias", bias_), path, options));
  }

  const Floats weight_ = from(1, 6);
  const Floats bias_ = from(10, 3);
  const TempDir dir_;
  const std::string model_ = dir_ / "model";
  const std::string index_ = model_ + "/model.safetensors.index.json";
  const LogCapture log_;
};

TEST_F(PublishedModelTest, ShardsOpenByTheirFolderOrIndexAndCanBeMapped) {
  publish(model_, /*sharded=*/true);
  EXPECT_THAT(visible_files(model_),
              ElementsAre("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors",
                          "model.safetensors.index.json"));
  for (const std::string& path : {model_, model_ + "/", index_}) {
    std::vector<uint64_t> reports;
    ReaderOptions options;
    options.transfer.progress = [&](uint64_t done, uint64_t) { reports.push_back(done); };
    ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(path, options));
    EXPECT_EQ(reader.prefix(), index_);
    EXPECT_EQ(reader.map_tensor("h.0.bias")->to_vector<float>().value(), bias_);
    EXPECT_EQ(reader.get_tensor("h.0.weight", {{0, 1}, {2, 2}})->to_vector<float>().value(),
              (Floats{2, 3, 5, 6}));
    EXPECT_EQ(reports.back(), 24U);
  }
  EXPECT_EQ(log_.text(), "");
  EXPECT_THAT(names_at(model_ + "/model-00002-of-00002.safetensors"), ElementsAre("h.0.bias"));
  EXPECT_THAT(log_.text(), HasSubstr("only a part"));
}

TEST_F(PublishedModelTest, WhatIsWrongWithShardsIsNamed) {
  publish(model_, /*sharded=*/true);
  const std::string second = "model-00002-of-00002.safetensors";
  set_file_contents(model_ + "/" + second, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_ERROR(CheckpointReader::open(model_), kDataLoss, second, "git lfs pull");
  std::filesystem::remove(model_ + "/" + second);
  EXPECT_ERROR(CheckpointReader::open(model_), kNotFound, second, "1 of its 2 shards");

  set_file_contents(
      index_, "\xEF\xBB\xBF{\"weight_map\":\r\n{\"x\":\"model-00001-of-00002.safetensors\"}}");
  EXPECT_ERROR(CheckpointReader::open(model_), kDataLoss, "\"x\"", "no such tensor");
  publish(dir_ / "outside.safetensors");
  for (const std::string& file :
       Strings{"../outside.safetensors", dir_ / "outside.safetensors",
               "a/../../outside.safetensors", "..\\\\x", "s3://b/x", ""}) {
    set_file_contents(index_, R"({"weight_map": {"h.0.bias": ")" + file + "\"}}");
    EXPECT_ERROR(CheckpointReader::open(model_), kDataLoss, index_, "not inside its folder");
  }
  for (const char* text : {"{}", "{\"weight_map\": {\"a\": 1}}", "{\"weight_map\": {", "[]", ""}) {
    set_file_contents(index_, text);
    EXPECT_ERROR(CheckpointReader::open(model_), kDataLoss, index_);
  }
  std::filesystem::remove(index_);
  EXPECT_ERROR(CheckpointReader::open(model_), kNotFound, "model.safetensors.index.json");
}

TEST_F(PublishedModelTest, AFolderLeadsToItsOneModelOrSaysWhatToDo) {
  std::filesystem::create_directory(model_);
  set_file_contents(model_ + "/pytorch_model.bin", "PK\x03\x04");
  EXPECT_ERROR(CheckpointReader::open(model_), kNotFound, "pytorch_model.bin", "save_pretrained");
  publish(model_ + "/model.fp16.safetensors");
  EXPECT_EQ(CheckpointReader::open(model_)->prefix(), model_ + "/model.fp16.safetensors");
  publish(model_ + "/model.bf16.safetensors");
  EXPECT_ERROR(CheckpointReader::open(model_), kFailedPrecondition, "fp16", "bf16", "name one");
  for (const char* name : {"adapter_model", "diffusion_pytorch_model", "model"}) {
    const std::string file = model_ + "/" + name + ".safetensors";
    publish(file);
    EXPECT_EQ(CheckpointReader::open(model_)->prefix(), file);
  }
  EXPECT_THAT(log_.text(), HasSubstr("also has"));
}

TEST_F(PublishedModelTest, AnExportNeverStandsInForTheRunBesideIt) {
  publish(model_);
  ASSERT_OK(Saver::open(Variables().add("w", bias_), model_ + "/m")->save(7));
  EXPECT_EQ(CheckpointReader::open(model_)->prefix(), model_ + "/m-7");
  std::filesystem::remove(model_ + "/m-7.index");
  EXPECT_ERROR(CheckpointReader::open(model_), kDataLoss, "m-7");
}

TEST_F(PublishedModelTest, TheHubsCacheOpensByARevisionOrByTheRepository) {
  SKIP_ON_WINDOWS("symbolic links");
  namespace fs = std::filesystem;
  publish(model_, /*sharded=*/true);
  const std::string repository = dir_ / "models--org--name";
  for (const char* folder : {"/blobs", "/refs", "/snapshots/abc", "/snapshots/old"}) {
    fs::create_directories(repository + folder);
  }
  std::string blob = "f";
  for (const std::string& file : visible_files(model_)) {
    fs::rename(fs::path(model_) / file, fs::path(repository) / "blobs" / (blob += "0"));
    fs::create_symlink("../../blobs/" + blob, fs::path(repository) / "snapshots/abc" / file);
  }
  EXPECT_EQ(values_at(repository + "/snapshots/abc", "h.0.bias"), bias_);
  EXPECT_ERROR(CheckpointReader::open(repository), kNotFound, "\"abc\"", "\"old\"");
  set_file_contents(repository + "/refs/main", "abc\n");
  EXPECT_EQ(values_at(repository, "h.0.weight"), weight_);

  // No export may take the published model's place.
  const std::string link = dir_ / "link";
  fs::create_directory_symlink(repository + "/snapshots/abc", link);
  for (const std::string& path : {repository, repository + "/snapshots/abc/", link, link + "/part",
                                  link + "/model.safetensors"}) {
    EXPECT_ERROR(export_safetensors(Variables().add("w", bias_), path), kFailedPrecondition,
                 "the Hub's cache");
  }
  EXPECT_EQ(visible_files(link).size(), 3U);
}

TEST_F(PublishedModelTest, AFailedExportKeepsTheShardsOfADamagedIndex) {
  struct Failing final : Source, Copier {
    absl::Status list(std::vector<TensorView>& views) override {
      TensorView& view = views.emplace_back();
      view.name = "b";
      view.dtype = DType::kFloat32;
      view.copier = std::make_shared<Failing>();
      return absl::OkStatus();
    }
    absl::Status read(uint64_t, absl::Span<uint8_t>) override { return absl::InternalError("no"); }
    absl::Status write(uint64_t, absl::Span<const uint8_t>) override { return absl::OkStatus(); }
  };
  publish(model_, /*sharded=*/true);
  const std::string index = file_contents(index_);
  set_file_contents(index_, index + ",");
  SafetensorsOptions options;
  options.max_shard_bytes = 1;
  const std::shared_ptr<Source> failing = std::make_shared<Failing>();
  EXPECT_ERROR(export_safetensors(Variables().add("a", bias_).add(failing), model_, options),
               kInternal, "no");
  set_file_contents(index_, index);
  EXPECT_EQ(values_at(model_, "h.0.weight"), weight_);
}

TEST_F(PublishedModelTest, OneMappingServesBothWays) {
  const Floats mask(4);
  ASSERT_OK(export_safetensors(
      Variables().add("h.0.weight", weight_, {2, 3}).add("h.0.bias", bias_).add("h.0.mask", mask),
      model_));
  Floats kernel(6);
  Floats bias(3);
  Floats cache = {-1};
  Floats slot = {-1};
  Variables variables;
  variables.add("net/blocks/0/kernel", kernel, {3, 2}).add("net/blocks/0/bias", bias);
  variables.add("net/cache", cache).add("adam/m", slot);
  Mapping mapping = pytorch_names("net");
  mapping.rename.patterns = {{"blocks/*/kernel", "h/*/weight"}, {"blocks/*", "h/*"}};
  mapping.transposes = {{"*/kernel"}};
  mapping.ignore = {"cache", "*.mask"};

  SaverOptions saving;
  saving.init_from = model_;
  saving.init_options.mapping = mapping;
  ASSERT_OK_AND_ASSIGN(const auto report,
                       Saver::open(variables, dir_ / "run/m", saving)->restore_latest());
  EXPECT_EQ(kernel, (Floats{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(bias, bias_);
  EXPECT_THAT(report.excluded, ElementsAre("adam/m", "net/cache"));
  EXPECT_THAT(report.unused, IsEmpty());

  SafetensorsOptions exporting;
  exporting.mapping = mapping;
  exporting.float_dtype = DType::kBFloat16;
  const std::string out = dir_ / "out";
  ASSERT_OK(export_safetensors(variables, out, exporting));
  EXPECT_THAT(names_at(out), ElementsAre("h.0.bias", "h.0.weight"));
  EXPECT_EQ(values_at(out, "h.0.weight"), weight_);
  EXPECT_EQ(load_variable(out, "h.0.weight")->shape(), (Shape{2, 3}));

  RestoreOptions back;
  back.mapping = mapping;
  EXPECT_ERROR(Restorer(variables, back).restore(out), kInvalidArgument, "bfloat16", "cast_floats");
  back.cast_floats = true;
  kernel.assign(6, 0);
  ASSERT_OK(Restorer(variables, back).restore(out));
  EXPECT_EQ(kernel, (Floats{1, 4, 2, 5, 3, 6}));
}

TEST_F(PublishedModelTest, DotsEndTheScopesOfPublishedNames) {
  ASSERT_OK(export_safetensors(
      Variables().add("w", weight_).add("cls.bias", bias_).add("clsx", bias_[0]), model_));
  Floats w(6);
  RestoreOptions options;
  options.mapping = pytorch_names();
  options.mapping.ignore = {"cls"};
  EXPECT_THAT(Restorer(Variables().add("w", w), options).restore(model_)->unused,
              ElementsAre("clsx"));
}

TEST_F(PublishedModelTest, TwoVariablesUnderOneNameGetAWarning) {
  publish(model_);
  Floats first(3);
  Floats second(3);
  RestoreOptions options;
  options.mapping.rename.patterns = {{"h/*/bias", "h.0.bias"}};
  ASSERT_OK(Restorer(Variables().add("h/0/bias", first).add("h/1/bias", second), options)
                .restore(model_));
  EXPECT_THAT(log_.text(), HasSubstr(R"(both "h/0/bias" and "h/1/bias" "h.0.bias")"));
}

TEST_F(PublishedModelTest, AResizableVariableTakesTheTransposedShape) {
  publish(model_);
  Floats rows;
  RestoreOptions options;
  options.mapping.transposes = {{"*.weight"}};
  ASSERT_OK(Restorer(Variables().add_resizable("h.0.weight", rows, {2}), options).restore(model_));
  EXPECT_EQ(rows, (Floats{1, 4, 2, 5, 3, 6}));
}

TEST_F(PublishedModelTest, AnOrderOfThreeAxesIsUndoneOnTheWayOut) {
  const Floats published = from(0, 24);
  ASSERT_OK(export_safetensors(Variables().add("w", published, {2, 3, 4}), model_));
  Floats w(24);
  const Variables variables = Variables().add("w", w, {3, 4, 2});
  RestoreOptions in;
  in.mapping.transposes = {{"w", {1, 2, 0}}};
  ASSERT_OK(Restorer(variables, in).restore(model_));
  EXPECT_EQ(w[1], 12);
  SafetensorsOptions out;
  out.mapping = in.mapping;
  ASSERT_OK(export_safetensors(variables, model_, out));
  EXPECT_EQ(values_at(model_, "w"), published);
}

TEST_F(PublishedModelTest, AMismatchSuggestsTheMapping) {
  publish(model_);
  Floats weight(6);
  Floats bias(3);
  const Variables variables =
      Variables().add("net/body/h/0/weight", weight, {3, 2}).add("net/body/h/0/bias", bias);
  RestoreOptions options;
  const auto restore = [&] { return Restorer(variables, options).restore(model_); };
  EXPECT_ERROR(restore(), kNotFound, "mapping = tfckpt::pytorch_names(\"net\");",
               R"(mapping.rename.scopes = {{"body", ""}};)",
               R"("net/body/h/0/bias" with "h.0.bias")");
  options.mapping = pytorch_names("net");
  options.mapping.rename.scopes = {{"body", ""}};
  EXPECT_ERROR(restore(), kInvalidArgument, "[3, 2]", "mapping.transposes");
  options.mapping.transposes = {{"h.*.weight"}, {"wieght"}};
  EXPECT_ERROR(restore(), kInvalidArgument, "\"wieght\" matches no variable");
  EXPECT_EQ(bias, Floats(3));
  options.mapping.transposes.pop_back();
  EXPECT_OK(restore());
  options.mapping.scope = "nett";
  EXPECT_ERROR(restore(), kInvalidArgument, "scope", "\"nett\"");
}

TEST_F(PublishedModelTest, NoLayerIsSuggestedForAnother) {
  const Floats gamma = from(20, 3);
  const Floats unbound = from(30, 3);
  Variables published;
  published.add("bert.h.dense.bias", bias_).add("a.bias", unbound);
  ASSERT_OK(export_safetensors(published.add("bert.h.LayerNorm.gamma", gamma), model_));
  Floats dense(3);
  Floats other(3);
  const auto error_with = [&](const char* name) {
    RestoreOptions options;
    options.mapping = pytorch_names("net");
    const bool in_bert = std::string(name).find("bert") != std::string::npos;
    Variables variables;
    variables.add(in_bert ? "net/bert/h/dense/bias" : "net/h/dense/bias", dense).add(name, other);
    return std::string(Restorer(variables, options).restore(model_).status().message());
  };
  for (const char* name : {"net/bert/h/norm/bias", "net/bert/g/dense/bias"}) {
    EXPECT_THAT(error_with(name), AllOf(HasSubstr(name), Not(HasSubstr("mapping.rename"))));
  }
  EXPECT_THAT(error_with("net/h/LayerNorm/weight"),
              AllOf(HasSubstr("2 of the 2"), HasSubstr(R"({"*", "bert/*"})"),
                    HasSubstr(R"({"*/LayerNorm/weight", "bert/*/LayerNorm/gamma"})")));
}

TEST_F(PublishedModelTest, RanksTakeTheirSlicesButCannotExportThem) {
  publish(model_, /*sharded=*/true);
  run_ranks(2, [&](const std::shared_ptr<ProcessGroup>& group) {
    const int rank = group->rank();
    Floats column(3);
    Floats part(rank == 0 ? 2 : 1);
    Variables variables;
    variables.add_slice("h/0/weight", column, {3, 2}, Box::part({3, 2}, 1, rank, 2));
    variables.add_slice("h/0/bias", part, {3}, Box::part({3}, 0, rank, 2));
    SaverOptions options;
    options.group = group;
    options.init_from = model_;
    options.init_options.mapping = pytorch_names();
    options.init_options.mapping.transposes = {{"*/weight"}, {"wieght"}};
    EXPECT_OK(Saver::open(variables, dir_ / "run/m", options)->restore_latest());
    EXPECT_EQ(column, from(rank == 0 ? 1 : 4, 3));
    EXPECT_EQ(part, (rank == 0 ? Floats{10, 11} : Floats{12}));
    EXPECT_ERROR(export_safetensors(variables, dir_ / "out"), kInvalidArgument, "\"h/0/weight\"",
                 "tfckpt convert");
  });
  EXPECT_THAT(log_.text(), HasSubstr("\"wieght\" matches no variable of rank 0"));
  EXPECT_FALSE(std::filesystem::exists(dir_ / "out"));
}

TEST_F(PublishedModelTest, SlicesOfOneProcessAreJoined) {
  const Floats left = {1, 2, 4, 5};
  const Floats right = {3, 6};
  Variables variables;
  variables.add_slice("w", left, {2, 3}, {{0, 0}, {2, 2}});
  variables.add_slice("w", right, {2, 3}, {{0, 2}, {2, 1}});
  ASSERT_OK(export_safetensors(variables, model_));
  EXPECT_EQ(values_at(model_, "w"), weight_);
  SafetensorsOptions options;
  options.mapping.transposes = {{"w"}};
  ASSERT_OK(export_safetensors(variables, model_, options));
  EXPECT_EQ(values_at(model_, "w"), (Floats{1, 4, 2, 5, 3, 6}));
}

TEST_F(PublishedModelTest, ALargeMatrixGoesOutAndComesBackTransposed) {
  const Floats wide = from(0, size_t{300} * 5001);
  SafetensorsOptions out;
  out.mapping.transposes = {{"w"}};
  ASSERT_OK(export_safetensors(Variables().add("w", wide, {300, 5001}), model_, out));
  EXPECT_EQ(values_at(model_, "w")[1], 5001);
  Floats back(wide.size());
  RestoreOptions in;
  in.mapping = out.mapping;
  ASSERT_OK(Restorer(Variables().add("w", back, {300, 5001}), in).restore(model_));
  EXPECT_TRUE(back == wide);
}

TEST_F(PublishedModelTest, ATiedWeightIsWrittenOnceAndComesBackUnderEveryName) {
  ASSERT_OK(export_safetensors(Variables().add("wte", weight_).add("head", weight_), model_));
  EXPECT_THAT(names_at(model_), ElementsAre("wte"));
  EXPECT_THAT(file_contents(model_ + "/model.safetensors"),
              HasSubstr(R"("__metadata__":{"format":"pt","head":"wte"})"));
  Floats wte(6);
  Floats head(6);
  ASSERT_OK(Restorer(Variables().add("wte", wte).add("head", head)).restore(model_));
  EXPECT_EQ(head, weight_);

  // As save_pretrained() leaves it, with no word of the other name.
  ASSERT_OK(export_safetensors(Variables().add("wte", weight_), model_));
  EXPECT_ERROR(Restorer(Variables().add("wte", wte).add("head", head)).restore(model_), kNotFound,
               "\"head\"");
  Floats shared(6);
  ASSERT_OK_AND_ASSIGN(
      const auto report,
      Restorer(Variables().add("head", shared).add("wte", shared)).restore(model_));
  EXPECT_EQ(shared, weight_);
  EXPECT_THAT(report.restored, ElementsAre("head", "wte"));
}

TEST_F(PublishedModelTest, TiedVariablesRefuseAFileInWhichTheyDiffer) {
  Floats head = weight_;
  Floats shared(6);
  const Variables tied = Variables().add("wte", shared).add("head", shared);
  const Variables untied = Variables().add("wte", weight_).add("head", head);
  head.back() = 0;
  ASSERT_OK(export_safetensors(untied, model_));
  EXPECT_ERROR(Restorer(tied).restore(model_), kInvalidArgument, "\"wte\"", "\"head\"", "exclude");
  EXPECT_EQ(shared, Floats(6));
  head.back() = weight_.back();
  ASSERT_OK(export_safetensors(untied, model_));
  ASSERT_OK(Restorer(tied).restore(model_));
  EXPECT_EQ(shared, weight_);
}

TEST_F(PublishedModelTest, WeightsOnlyLeavesOutWhatTrainingNeeds) {
  const Floats slot(6);
  const Floats moment(6);
  double rate = 0;
  int64_t step = 0;
  int cursor = 0;
  Variables variables;
  variables.add("w", weight_).add("w/Adam", slot).add("global_step", step);
  variables.add("opt/param_groups/0/lr", rate).add("opt/state/0/exp_avg", moment);
  variables.add_state("cursor", cursor);
  // As libtorch's schedulers and generators are stored, beside weights that look much like them.
  const std::vector<uint8_t> bytes(16);
  const std::vector<uint8_t> mask(16);
  uint32_t count = 0;
  float best = 0;
  int bad_epochs = 0;
  int64_t buffer = 0;
  variables.add("decay/step_count", count).add("rng", bytes);
  variables.add("plateau/best", best).add("plateau/num_bad_epochs", bad_epochs);
  variables.add("generator/mask", mask).add("net/step_count", buffer).add("opt/bias", bias_);
  EXPECT_ERROR(export_safetensors(variables, model_), kInvalidArgument, "\"cursor\"",
               "weights_only");
  SafetensorsOptions options;
  options.weights_only = true;
  ASSERT_OK(export_safetensors(variables, model_, options));
  EXPECT_THAT(names_at(model_), ElementsAre("generator/mask", "net/step_count", "opt/bias", "w"));
}

TEST_F(PublishedModelTest, ACastThatOverflowsWarns) {
  Floats w(100'000, 1);
  w.back() = 1e6;
  SafetensorsOptions options;
  options.float_dtype = DType::kFloat16;
  ASSERT_OK(export_safetensors(Variables().add("w", w), model_, options));
  w.back() = INFINITY;
  EXPECT_TRUE(values_at(model_, "w") == w);
  EXPECT_THAT(log_.text(), HasSubstr("\"w\" has 1 value too large for float16"));
}

TEST_F(PublishedModelTest, MistakenOptionsWriteNothing) {
  const Variables variables = Variables().add("a/b", weight_).add("a.b", bias_);
  std::vector<SafetensorsOptions> options(6);
  options[0].mapping.dots = true;
  options[1].mapping.scope = "net";
  options[2].mapping.transposes = {{"c"}};
  options[3].mapping.transposes = {{"a/b", {1, 0}}};
  options[4].float_dtype = DType::kInt8;
  options[5].metadata = {{"key", "\xff"}};
  const Strings causes = {"both be called", "every variable", "\"c\"", "\"a/b\"", "int8", "UTF-8"};
  for (size_t i = 0; i < options.size(); ++i) {
    EXPECT_ERROR(export_safetensors(variables, model_, options[i]), kInvalidArgument, model_,
                 causes[i]);
  }
  EXPECT_FALSE(std::filesystem::exists(model_));
}

}  // namespace
}  // namespace tfckpt::test
