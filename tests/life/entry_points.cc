#include "life/entry_points.h"

#include <algorithm>
#include <memory>
#include <streambuf>
#include <utility>

extern "C" int __wrap_fsync(int /*fd*/) { return 0; }

namespace tfckpt::test {
namespace {

#define TRY(...) TFCKPT_RETURN_IF_ERROR(status_of(__VA_ARGS__))

constexpr const char* kWeight = "network/layer_0/kernel";

struct Discard : std::streambuf {
  int overflow(int c) override { return c; }
};

absl::Status acknowledge(World& w, const absl::Status& saved) {
  if (saved.ok()) w.acknowledged = w.step;
  return saved;
}

absl::Status finish_background(World& w, absl::Status started) {
  started.Update(w.saver->wait());
  return acknowledge(w, started);
}

// A restore that says it has worked must have brought the values.
absl::Status check_restored(World& w, const absl::StatusOr<RestoreReport>& report) {
  TRY(report);
  const bool right = report->step == 2 && w.weights.back().back() == 2;
  return {right ? absl::StatusCode::kOk : absl::StatusCode::kDataLoss, ""};
}

absl::Status read_every_way(World& w) {
  TFCKPT_ASSIGN_OR_RETURN(const auto reader, CheckpointReader::open(w.run));
  TRY(reader.step());
  TRY(reader.metadata());
  TRY(reader.describe(kWeight));
  TRY(reader.get_tensor("words"));
  TRY(reader.get_tensor(kWeight, Box{{1}, {2}}));
  TRY(reader.read_into(kWeight, absl::MakeSpan(w.weights[0])));
  TRY(reader.verify(kWeight));
  TRY(reader.map_tensor(kWeight));
  TFCKPT_ASSIGN_OR_RETURN(const auto stream, reader.open_stream(kWeight));
  uint8_t bytes[8];
  TRY(stream->read(absl::MakeSpan(bytes)));
  TFCKPT_ASSIGN_OR_RETURN(const auto graph, ObjectGraph::read(reader));
  TRY(graph.find_by_path(kWeight));
  const absl::Status absent = reader.get_tensor("network/layer_0/kernal").status();
  return absl::IsNotFound(absent) ? absl::OkStatus() : absent;
}

absl::Status load_all(const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const auto listed, list_variables(path));
  for (const auto& [name, shape] : listed) TRY(load_variable(path, name));
  return absl::OkStatus();
}

absl::Status write_summaries(World& w) {
  TFCKPT_ASSIGN_OR_RETURN(auto writer, SummaryWriter::open(w.events));
  TRY(writer.resume_after(1));
  TRY(writer.scalar("loss", 1, w.step));
  TRY(writer.histogram("weights", w.weights[0], w.step));
  TRY(writer.image("picture", w.weights[0], {2, 2}, w.step));
  TRY(writer.text("notes", w.words[0], w.step));
  TRY(writer.graph(w.variables));
  TRY(writer.mark_checkpoint(w.latest, w.step));
  TRY(writer.flush());
  return writer.close();
}

absl::Status run_a_session(World& w) {
  TFCKPT_ASSIGN_OR_RETURN(auto session,
                          MonitoredSession::open(w.variables, std::move(w.session_options)));
  TRY(session.epoch_begin(0));
  TRY(session.run([](Step&) {}));
  TRY(session.epoch_end(0));
  return session.close();
}

}  // namespace

World::World(size_t layers) : weights(layers, std::vector<float>(4)) {
  for (size_t i = 0; i < layers; ++i) {
    variables.add("network/layer_" + std::to_string(i) + "/kernel", weights[i]);
  }
  variables.add("words", words).add_resizable("history", history).add_state("engine", engine);
  variables.mark_frozen("words").mark_incremental("history").mark_capture_later("history");
  tensor = Tensor::from_values(weights[0], {4}).value();
  for (int save = 0; save < 2; ++save) {
    advance();
    if (!saver) saver = Saver::open(variables, prefix, saver_options).value();
    latest = saver->save(step, {{{"loss", 1.0}}}).value();
  }
  acknowledged = step;
  state = get_checkpoint_state(run).value();
  EXPECT_OK(SummaryWriter::open(events)->histogram("weights", weights[0], 2));
  SessionOptions dumping;
  dumping.hooks = {std::make_shared<GraphDump>(GraphDumpOptions{{}, dump, {}})};
  EXPECT_OK(MonitoredSession::open(variables, dumping)->run([](Step&) {}));
}

void World::advance() {
  ++step;
  for (auto& layer : weights) std::fill(layer.begin(), layer.end(), static_cast<float>(step));
  fresh = dir / ("fresh-" + std::to_string(step));
  saver_options = {};
  saver_options.max_to_keep = 2;
  saver_options.schedule.every_steps = 1;
  saver_options.alignment = 64;
  saver_options.write_meta_graph = true;
  saver_options.write_object_graph = true;
  safetensors_options.weights_only = true;
  // A few shards, since load_all() opens them all again for each variable.
  safetensors_options.max_shard_bytes = weights.size() * sizeof(float);
  session_options = {};
  session_options.checkpoint_dir = fresh;
  session_options.hooks = {std::make_shared<ExportMonitor>(1, fresh + "/exports"),
                           std::make_shared<NanTensorHook>("loss"),
                           std::make_shared<GraphDump>(GraphDumpOptions{{}, fresh + "/dump", {}})};
}

void World::expect_whole() const {
  ASSERT_OK_AND_ASSIGN(const auto checkpoints, list_checkpoints(run));
  for (const CheckpointInfo& checkpoint : checkpoints) {
    if (!checkpoint.listed) continue;
    ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(checkpoint.prefix));
    for (const StoredTensor& stored : reader.tensors()) EXPECT_OK(reader.verify(stored.name));
    ASSERT_OK_AND_ASSIGN(const Tensor weight, reader.get_tensor(kWeight));
    EXPECT_EQ(weight.to_vector<float>()->back(), static_cast<float>(checkpoint.step.value()));
  }
  ASSERT_OK_AND_ASSIGN(const auto newest, CheckpointReader::open(run));
  EXPECT_GE(newest.step().value(), acknowledged);
}

std::vector<EntryPoint> entry_points() {
  using Status = absl::Status;
  return {
      {"Save", false, [](World& w) { return acknowledge(w, w.saver->save(w.step).status()); }},
      {"SaveAsync", false,
       [](World& w) { return finish_background(w, w.saver->try_save_async(w.step).status()); }},
      {"SaveIfDue", false,
       [](World& w) -> Status {
         static const std::vector<int> none;
         TFCKPT_RETURN_IF_ERROR(w.saver->stop_on_signals(none));
         return finish_background(w, w.saver->save_if_due(w.step).status());
       }},
      {"SaveOverlapped", false,
       [](World& w) {
         Status started = w.saver->save_overlapped(w.step).status();
         return finish_background(w, std::move(started));
       }},
      {"OpenAndResume", false,
       [](World& w) -> Status {
         w.saver.reset();
         TFCKPT_ASSIGN_OR_RETURN(w.saver,
                                 Saver::open(w.variables, w.prefix, std::move(w.saver_options)));
         return check_restored(w, w.saver->restore_latest());
       }},
      {"Mirror", false,
       [](World& w) -> Status {
         w.saver.reset();
         w.saver_options.mirror = std::move(w.fresh);
         TFCKPT_ASSIGN_OR_RETURN(Saver saver,
                                 Saver::open(w.variables, w.prefix, std::move(w.saver_options)));
         TRY(check_restored(w, saver.restore_latest()));
         TRY(saver.wait_local());
         TRY(saver.mirror_status().error);
         return saver.wait();
       }},
      {"Rewind", false, [](World& w) { return check_restored(w, w.saver->rewind_to(w.latest)); }},
      {"Pin", false,
       [](World& w) -> Status {
         TRY(w.saver->pin(w.latest));
         return w.saver->unpin(w.latest);
       }},
      {"ChangeAnIdleRun", false,
       [](World& w) -> Status {
         w.saver.reset();
         TRY(pin_checkpoint(w.latest));
         TRY(unpin_checkpoint(w.latest));
         TRY(annotate_checkpoint(w.latest, {}));
         TRY(last_finite_checkpoint(w.run).status());
         TRY(rewind_to_checkpoint(w.latest));
         TRY(prune_checkpoints(w.run, {}).status());
         TRY(update_checkpoint_state(w.run, w.state));
         return repair_checkpoint_state(w.run).status();
       }},
      {"WriteAndRemove", false,
       [](World& w) -> Status {
         TFCKPT_ASSIGN_OR_RETURN(auto writer, CheckpointWriter::open(w.fresh));
         TRY(writer.add(w.variables));
         TRY(writer.add("one more tensor of the model", w.tensor));
         TRY(writer.finish());
         TRY(write_meta_graph(w.fresh));
         return remove_checkpoint(w.fresh);
       }},
      {"ExportSavedModel", false,
       [](World& w) { return export_saved_model(w.variables, w.fresh, w.export_options); }},
      {"ExportSafetensors", false,
       [](World& w) -> Status {
         TRY(export_safetensors(w.variables, w.fresh, w.safetensors_options));
         return load_all(w.fresh);
       }},
      {"WriteSummaries", false, write_summaries},
      {"Session", false, run_a_session},
      {"Read", true, read_every_way},
      {"ReadV1", true, [](World& w) { return load_all(w.v1); }},
      {"ReadNpz", true, [](World& w) { return load_all(w.npz); }},
      {"LookAtARun", true,
       [](World& w) -> Status {
         TRY(get_checkpoint_state(w.run));
         TRY(latest_checkpoint(w.run));
         TRY(list_checkpoints(w.run));
         TRY(best_checkpoint(w.run, "loss", Best::kLowest));
         return wait_for_new_checkpoint(w.run, "").status();
       }},
      {"ReadSummaries", true,
       [](World& w) -> Status {
         TRY(find_runs(w.events));
         return read_run(w.events).status();
       }},
      {"CompareDumps", true,
       [](World& w) -> Status {
         TFCKPT_ASSIGN_OR_RETURN(const auto dump, GraphDump::open(w.dump));
         TRY(dump->values(1));
         TRY(dump->compare(*dump, 1));
         return dump->first_divergence(*dump).status();
       }},
      {"Tensors", true,
       [](World& w) -> Status {
         TFCKPT_ASSIGN_OR_RETURN(const auto views, w.variables.views());
         TRY(copy_from_view(views.back()));
         TRY(Tensor::from_values(w.words, {3}));
         TRY(cast(w.tensor, DType::kFloat16));
         return Graph::from_variables(w.variables).status();
       }},
      {"Print", true,
       [](World& w) -> Status {
         Discard discard;
         std::ostream out(&discard);
         InspectOptions options;
         options.out = &out;
         TRY(print_tensor(out, w.tensor));
         return print_tensors_in_checkpoint_file(w.latest, "", true, false, options);
       }},
  };
}

#undef TRY

}  // namespace tfckpt::test
