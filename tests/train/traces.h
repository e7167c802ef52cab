// What TensorFlow 1.14 did, from tests/data/loop/traces.json.

#ifndef TFCKPT_TESTS_TRAIN_TRACES_H_
#define TFCKPT_TESTS_TRAIN_TRACES_H_

#include <functional>
#include <string>

#include "nlohmann/json.hpp"
#include "train/trainer.h"

namespace tfckpt::test {

using Json = nlohmann::json;

// Checks each case of a section, with a Trainer on TensorFlow's schedules whose
// `start`, `stride`, `last_step` and `save_checkpoint_steps` are as given.
void for_each_trace(const std::string& section,
                    const std::function<void(const Json& given, const Json& got, Trainer&)>& check);

// 0 if the key is absent or null.
int64_t trace_int(const Json& object, const char* key);
// Also takes "nan", "inf" and "-inf".
double trace_number(const Json& value);

// Compares those of `iterations`, `final_step`, `checkpoints` and `listed` that `got` has.
void expect_as_traced(const Trainer& trainer, const Json& got);

// Without the START records, which the summary writer's own tests cover.
Lines traced_events(const Json& got);

// A resumed run does not save the step that it restored once more.
Steps without_restored(const Json& steps, const Json& given);

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_TRAIN_TRACES_H_
