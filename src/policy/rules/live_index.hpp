#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace penstock::policy {

/// A hash index that one thread changes while others read it.
///
/// It is split into shards. A shard that a reader has taken is never changed again: the writer changes a
/// copy. So a look-up takes no lock and writes no shared memory, except the first after its shard changed.
template <class Value>
class LiveIndex {
  struct Entry {
    std::uint64_t hash = 0;
    std::shared_ptr<const Value> value;
  };

  /// A table with linear probing, which always has an empty place.
  struct Shard {
    std::size_t home_of(std::uint64_t hash) const { return (hash / shard_count) & (entries.size() - 1); }
    std::size_t next(std::size_t at) const { return (at + 1) & (entries.size() - 1); }

    /// The place of the entry that matches, or else the empty one where it would go.
    template <class Matches>
    std::size_t place_of(std::uint64_t hash, Matches matches) const {
      std::size_t at = home_of(hash);
      while (entries[at].value && (entries[at].hash != hash || !matches(*entries[at].value))) at = next(at);
      return at;
    }

    void put(Entry entry) {
      entries[place_of(entry.hash, [](const Value& /*other*/) { return false; })] = std::move(entry);
    }

    void add(Entry entry) {
      if (4 * ++count > 3 * entries.size()) {
        for (Entry& earlier : std::exchange(entries, std::vector<Entry>(2 * entries.size()))) {
          if (earlier.value) put(std::move(earlier));
        }
      }
      put(std::move(entry));
    }

    /// The entries that follow are put in again, since a look-up would stop at the gap.
    void remove(std::size_t at) {
      --count;
      entries[at] = {};
      for (at = next(at); entries[at].value; at = next(at)) put(std::exchange(entries[at], {}));
    }

    std::vector<Entry> entries = std::vector<Entry>(2);
    std::size_t count = 0;
  };
  static constexpr std::size_t shard_count = 1024;

 public:
  /// One thread's view. What it finds lasts until its next look-up.
  class Reader {
   public:
    explicit Reader(const LiveIndex& index) : index_(index) {}

    template <class Matches>
    const Value* find(std::uint64_t hash, Matches matches) {
      const std::size_t place = hash % shard_count;
      const Shard* current = index_.current_[place].load(std::memory_order_acquire);
      if (current == nullptr) return nullptr;
      if (taken_.empty()) taken_.resize(shard_count);
      if (taken_[place].get() != current) taken_[place] = index_.take(place);
      const Shard& shard = *taken_[place];
      return shard.entries[shard.place_of(hash, matches)].value.get();
    }

   private:
    const LiveIndex& index_;
    std::vector<std::shared_ptr<const Shard>> taken_;
  };

  /// For any thread, under a lock.
  template <class Matches>
  std::shared_ptr<const Value> find(std::uint64_t hash, Matches matches) const {
    const std::lock_guard lock{mutex_};
    const auto& shard = shards_[hash % shard_count];
    return shard ? shard->entries[shard->place_of(hash, matches)].value : nullptr;
  }

  /// Puts `value` in place of the one that matches, if there is one. Null only removes that.
  template <class Matches>
  void set(std::uint64_t hash, Matches matches, std::shared_ptr<const Value> value) {
    std::shared_ptr<Shard> earlier;  // Freed after the lock is released.
    const std::lock_guard lock{mutex_};
    const std::size_t place = hash % shard_count;
    if (!shards_[place] || is_taken_[place]) {
      earlier = shards_[place];
      shards_[place] = earlier ? std::make_shared<Shard>(*earlier) : std::make_shared<Shard>();
      is_taken_[place] = false;
      current_[place].store(shards_[place].get(), std::memory_order_release);
    }
    Shard& shard = *shards_[place];
    const std::size_t at = shard.place_of(hash, matches);
    if (!shard.entries[at].value) {
      if (value) shard.add({hash, std::move(value)});
    } else if (value) {
      shard.entries[at].value = std::move(value);
    } else {
      shard.remove(at);
    }
  }

  /// For the thread that changes the index. The order means nothing.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& shard : shards_) {
      if (!shard) continue;
      for (const Entry& entry : shard->entries) {
        if (entry.value) visit(*entry.value);
      }
    }
  }

  /// Makes this index, which no one reads yet, equal to `other`. They share each shard until either changes
  /// it, so the cost does not depend on their size.
  void copy_from(const LiveIndex& other) {
    const std::lock_guard lock{other.mutex_};
    shards_ = other.shards_;
    other.is_taken_.assign(shard_count, true);
    is_taken_.assign(shard_count, true);
    for (std::size_t place = 0; place < shard_count; ++place)
      current_[place].store(shards_[place].get(), std::memory_order_release);
  }

 private:
  std::shared_ptr<const Shard> take(std::size_t place) const {
    const std::lock_guard lock{mutex_};
    is_taken_[place] = true;
    return shards_[place];
  }

  std::vector<std::atomic<const Shard*>> current_ = std::vector<std::atomic<const Shard*>>(shard_count);
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Shard>> shards_ = std::vector<std::shared_ptr<Shard>>(shard_count);
  mutable std::vector<bool> is_taken_ = std::vector<bool>(shard_count);
};

}  // namespace penstock::policy
