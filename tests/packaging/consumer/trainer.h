#ifndef TFCKPT_TESTS_PACKAGING_CONSUMER_TRAINER_H_
#define TFCKPT_TESTS_PACKAGING_CONSUMER_TRAINER_H_

#include <cstdint>
#include <string>

// Resumes the run in `directory`, trains until `steps` and saves there. Prints the step
// that it resumed at. Returns false after printing an error.
bool train_until(const std::string& directory, int64_t steps);

#endif  // TFCKPT_TESTS_PACKAGING_CONSUMER_TRAINER_H_
