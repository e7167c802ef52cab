// TensorFlow's own C++ writer and reader, linked from its installed package.

#include "tensorflow/core/util/tensor_bundle/tensor_bundle.h"
#include "worker.h"

int main(int argc, char** argv) {
  namespace tf = tensorflow;
  const std::vector<bench::Spec> specs = bench::read_workload(argc, argv);
  std::vector<tf::Tensor> tensors;
  bench::Contents contents;
  for (const bench::Spec& spec : specs) {
    tensors.emplace_back(tf::DT_FLOAT, tf::TensorShape(spec.shape));
    contents.add(tensors.back().data(), tensors.back().TotalBytes());
  }

  const auto save = [&](const std::string& directory) {
    tf::BundleWriter writer(tf::Env::Default(), directory + "/model");
    for (size_t i = 0; i < specs.size(); ++i) {
      bench::require_ok(writer.Add(specs[i].name, tensors[i]));
    }
    bench::require_ok(writer.Finish());
    for (const char* name : {"/model.data-00000-of-00001", "/model.index", ""}) {
      bench::sync_path(directory + name);
    }
  };
  const auto restore = [&](const std::string& directory) {
    tf::BundleReader reader(tf::Env::Default(), directory + "/model");
    bench::require_ok(reader.status());
    for (size_t i = 0; i < specs.size(); ++i) {
      bench::require_ok(reader.Lookup(specs[i].name, &tensors[i]));
    }
  };
  return bench::serve({
      {"save", [&](auto& directory) { return bench::seconds_of([&] { save(directory); }); }},
      {"restore",
       [&](auto& directory) { return bench::time_restore(contents, [&] { restore(directory); }); }},
  });
}
