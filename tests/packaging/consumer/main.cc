// consumer DIRECTORY STEPS

#include <string>

#include "trainer.h"

int main(int argc, char** argv) {
  return argc == 3 && train_until(argv[1], std::stoll(argv[2])) ? 0 : 1;
}
