// Trains a linear model in C. Kill it at any moment and start it again: it ends with the same bits.
//
//   cc pure_c.c $(pkg-config --cflags --libs tfckpt-c)
//   ./a.out runs/c 10000

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tfckpt/c_api.h>

enum { kInputs = 256, kOutputs = 10 };

typedef struct {
  float kernel[kInputs][kOutputs];
  float* momentum;
  uint64_t rng;
} Model;

// From -1 to 1.
static float next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (float)(*state >> 40) / (float)(1 << 23) - 1;
}

// Learns to copy the first inputs, which noise keeps it from doing exactly. Gives the loss.
static float train_one_step(Model* model) {
  float x[kInputs];
  float loss = 0;
  for (int i = 0; i < kInputs; ++i) x[i] = next_random(&model->rng);
  for (int j = 0; j < kOutputs; ++j) {
    float error = 0.1F * next_random(&model->rng) - x[j];
    for (int i = 0; i < kInputs; ++i) error += x[i] * model->kernel[i][j];
    for (int i = 0; i < kInputs; ++i) {
      float* momentum = &model->momentum[i * kOutputs + j];
      *momentum = 0.9F * *momentum + error * x[i];
      model->kernel[i][j] -= 0.0003F * *momentum;
    }
    loss += error * error / (float)kOutputs;
  }
  return loss;
}

static void check(int code) {
  if (code == TFCKPT_OK) return;
  fprintf(stderr, "%s\n", tfckpt_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  static Model model = {.rng = 1};
  char* end = NULL;
  const int64_t last = argc == 3 ? strtoll(argv[2], &end, 10) : 0;
  char prefix[4096];
  if (last <= 0 || *end || snprintf(prefix, sizeof prefix, "%s/model.ckpt", argv[1]) >= 4096) {
    fprintf(stderr, "usage: %s DIRECTORY STEPS\n", argv[0]);
    return 2;
  }
  model.momentum = calloc((size_t)kInputs * kOutputs, sizeof(float));

  const int64_t shape[] = {kInputs, kOutputs};
  tfckpt_variables* variables = tfckpt_variables_new();
  tfckpt_variables_add(variables, "kernel", TFCKPT_FLOAT32, model.kernel, shape, 2);
  tfckpt_variables_add(variables, "kernel/momentum", TFCKPT_FLOAT32, model.momentum, shape, 2);
  tfckpt_variables_add(variables, "rng", TFCKPT_UINT64, &model.rng, NULL, 0);

  const tfckpt_option* options =
      TFCKPT_OPTIONS(TFCKPT_NUMBER("every_steps", 500), TFCKPT_NUMBER("keep_lowest:loss", 1));
  tfckpt_saver* saver;
  int64_t step;
  check(tfckpt_saver_open(variables, prefix, options, &saver));
  check(tfckpt_saver_restore_latest(saver, &step));  // 0 on a fresh start
  printf("resumed at step %" PRId64 "\n", step);

  tfckpt_summary_writer* board;
  check(tfckpt_summary_writer_open(argv[1], NULL, &board));
  check(tfckpt_summary_writer_resume_after(board, step));

  while (step < last) {
    const float loss = train_one_step(&model);
    if (++step % 100 == 0) check(tfckpt_summary_writer_scalar(board, "loss", loss, step));
    options = TFCKPT_OPTIONS(TFCKPT_NUMBER("metric:loss", loss));
    check(step == last ? tfckpt_saver_save_with(saver, step, options)
                       : tfckpt_saver_save_if_due(saver, step, options, NULL));
  }

  check(tfckpt_summary_writer_close(board));
  check(tfckpt_saver_close(saver));
  tfckpt_variables_free(variables);
  free(model.momentum);
  printf("finished at step %" PRId64 "\n", step);
  return 0;
}
