// mpi_test [GoogleTest's flags] single|funneled|serialized|multiple
//
// Runs on every rank, in a working directory that the tests may fill.

#include <tfckpt/mpi.h>

#include <cstdio>
#include <map>
#include <string>

#include "gtest/gtest.h"

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const std::map<std::string, int> levels = {{"single", MPI_THREAD_SINGLE},
                                             {"funneled", MPI_THREAD_FUNNELED},
                                             {"serialized", MPI_THREAD_SERIALIZED},
                                             {"multiple", MPI_THREAD_MULTIPLE}};
  const auto wanted = levels.find(argc == 2 ? argv[1] : "");
  if (wanted == levels.end()) {
    std::fputs("name one of MPI's threading levels\n", stderr);
    return 2;
  }
  const bool refused_early = absl::IsFailedPrecondition(tfckpt::mpi_group(MPI_COMM_WORLD).status());
  int level = 0;
  MPI_Init_thread(&argc, &argv, wanted->second, &level);
  const auto outlives_mpi = tfckpt::mpi_group(MPI_COMM_WORLD);
  const int failed = RUN_ALL_TESTS();
  MPI_Finalize();

  const bool refused_late = absl::IsFailedPrecondition((*outlives_mpi)->broadcast("").status());
  if (level == wanted->second && refused_early && refused_late) return failed;
  std::fputs("the level was not granted, or a call outside MPI's lifetime was accepted\n", stderr);
  return 1;
}
