// Abseil's flat hash tables, made to stay whole when memory runs out.
//
// Abseil's own record a new capacity before they allocate it, and mark a slot as full before they
// construct its element. After std::bad_alloc from either, their destructor crashes. These grow
// into a second table, and construct an element first and then move it in.

#ifndef TFCKPT_BASE_HASH_TABLE_H_
#define TFCKPT_BASE_HASH_TABLE_H_

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <new>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace tfckpt::internal {

// What HashSet and HashMap share. Moving a key or a value must not allocate.
template <typename Table>
class HashTable : protected Table {
 public:
  HashTable() = default;
  HashTable(HashTable&& other) noexcept { swap(other); }
  HashTable& operator=(HashTable&& other) noexcept {
    swap(other);
    return *this;
  }
  ~HashTable() = default;

  using Table::begin;
  using Table::contains;
  using Table::count;
  using Table::empty;
  using Table::end;
  using Table::erase;
  using Table::find;
  using Table::size;
  using typename Table::const_iterator;
  using typename Table::iterator;
  using typename Table::value_type;

  void clear() { *this = HashTable(); }

  void reserve(size_t elements) {
    if (elements <= size() + room_) return;
    // If this throws, `larger` owns nothing and its destructor must not run.
    alignas(Table) std::byte storage[sizeof(Table)];
    auto* const larger = new (storage) Table;
    larger->reserve(elements);
    larger->merge(static_cast<Table&>(*this));
    Table::swap(*larger);
    larger->~Table();
    room_ = elements - size();
  }

 protected:
  // Runs `insert`, which adds at most one element to the table and allocates nothing.
  template <typename Insert>
  std::pair<iterator, bool> with_room(const Insert& insert) {
    // A table of 2^n - 1 slots holds seven eighths of 2^n elements, so these sizes waste none.
    if (room_ == 0) reserve(std::max<size_t>(2 * size(), 14));
    const std::pair<iterator, bool> result = insert();
    if (result.second) --room_;
    return result;
  }

 private:
  void swap(HashTable& other) noexcept {
    Table::swap(other);
    std::swap(room_, other.room_);
  }

  // So many more elements fit before Abseil would grow the table.
  size_t room_ = 0;
};

template <typename Key>
class HashSet : public HashTable<absl::flat_hash_set<Key>> {
  using Table = absl::flat_hash_set<Key>;

 public:
  HashSet() = default;
  template <typename Iterator>
  HashSet(Iterator first, Iterator last) {
    insert(first, last);
  }
  HashSet(std::initializer_list<Key> keys) : HashSet(keys.begin(), keys.end()) {}
  HashSet(const HashSet& other) : HashSet(other.begin(), other.end()) {}
  HashSet& operator=(const HashSet& other) { return *this = HashSet(other); }
  HashSet(HashSet&& other) noexcept = default;
  HashSet& operator=(HashSet&& other) noexcept = default;
  ~HashSet() = default;

  template <typename... Arguments>
  auto emplace(Arguments&&... arguments) {
    return insert(Key(std::forward<Arguments>(arguments)...));
  }
  auto insert(Key key) {
    return this->with_room([&] { return Table::insert(std::move(key)); });
  }
  void insert(std::initializer_list<Key> keys) { insert(keys.begin(), keys.end()); }
  template <typename Iterator>
  void insert(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace(*first);
  }
};

template <typename Key, typename Value>
class HashMap : public HashTable<absl::flat_hash_map<Key, Value>> {
  using Table = absl::flat_hash_map<Key, Value>;

 public:
  using Table::at;

  // Unlike the standard's, it consumes its arguments even if the key is there already.
  template <typename KeyLike = Key>
  auto try_emplace(KeyLike&& key_like, Value value = Value()) {
    Key key(std::forward<KeyLike>(key_like));
    return this->with_room([&] { return Table::try_emplace(std::move(key), std::move(value)); });
  }
  template <typename KeyLike = Key>
  auto emplace(KeyLike&& key, Value value) {
    return try_emplace(std::forward<KeyLike>(key), std::move(value));
  }
  template <typename KeyLike = Key>
  Value& operator[](const KeyLike& key) {
    const auto found = this->find(key);
    return (found != this->end() ? found : try_emplace(key).first)->second;
  }
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_HASH_TABLE_H_
