// What C++20 calls std::erase_if and std::erase.

#ifndef TFCKPT_BASE_ERASE_H_
#define TFCKPT_BASE_ERASE_H_

#include <algorithm>
#include <vector>

namespace tfckpt::internal {

template <typename T, typename Predicate>
void erase_where(std::vector<T>& items, Predicate predicate) {
  items.erase(std::remove_if(items.begin(), items.end(), predicate), items.end());
}

template <typename T>
void erase_equal(std::vector<T>& items, const T& value) {
  erase_where(items, [&](const T& item) { return item == value; });
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_ERASE_H_
