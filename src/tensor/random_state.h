// Carries the state of <random>'s types between standard libraries, which print two of them in
// ways that need care. The texts of the others either agree or differ in length, so that operator>>
// fails or leaves some over.
//
// A Mersenne twister makes a sequence of words, each from the n before it. libc++ and MSVC print
// the last n that it has used, as the standard says. libstdc++ makes n at a time, and prints those
// and how many of them it has used. Either is turned into the other.
//
// A discrete_distribution prints a count and as many numbers: its probabilities, but under libc++
// their running sums. Each would pass for the other, so the sums are stored behind a word.

#ifndef TFCKPT_TENSOR_RANDOM_STATE_H_
#define TFCKPT_TENSOR_RANDOM_STATE_H_

#include <optional>
#include <string>

#include "tfckpt/internal/bindings.h"

namespace tfckpt::internal {

// What to store for an object that printed `text`.
std::string stored_state_text(const Streamable& object, std::string text);

// What to give the object's operator>> for a stored text. None if it would misread that.
std::optional<std::string> parsable_state_text(const Streamable& object, const std::string& stored);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_RANDOM_STATE_H_
