#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "limits/engine/expiry_extension.hpp"
#include "limits/engine/key_copy.hpp"
#include "limits/engine/sip_hash.hpp"
#include "limits/engine/store.hpp"

namespace penstock::engine {

class Shard;

inline constexpr std::size_t default_max_keys = 10'000'000;

/// One key's state with every time on the wall clock, so that it means the same after a restart.
struct SavedKey {
  core::State state;
  std::vector<core::LogEntry> log;
  /// Nonzero if the key's limit has been slowed since: the key must not expire before this time.
  Micros kept_until{};
};

/// A store in this process's memory. It is safe across threads and always completes at once. It keeps a
/// secretly keyed digest of each key, not its text, and ignores `StoreRequest::usage`.
class MemoryStore final : public Store {
 public:
  struct Counts {
    std::size_t keys = 0;
    std::uint64_t evictions = 0;  ///< Keys dropped at `max_keys` before they had recovered.
    std::uint64_t overflows = 0;  ///< Charges to the key that new keys share while none can be evicted.
  };

  explicit MemoryStore(std::size_t max_keys = default_max_keys);
  ~MemoryStore() override;

  Completion decide(StoreRequest& request, Instant now) override;
  Completion settle(StoreRequest& request, Instant now) override;

  /// The part of an `Outcome` that the library shows.
  struct Figures {
    Cost remaining;
    Cost used;
    Micros retry_after{};  ///< Zero if it is allowed.
    Micros reset_after{};
    Micros delay{};
  };
  /// `decide` by the system's clock, for one charge that is never settled, under a limit whose rule has never
  /// changed. It is quicker, since it reads the clock while the key is hashed and works out no other figures.
  Figures decide_now(const Limit& limit, std::string_view key, Cost cost, Intent intent);

  /// `decide` in two steps. The first only hashes the keys and starts loading them into the processor's
  /// cache.
  void prefetch(StoreRequest& request);
  void decide_prefetched(StoreRequest& request, Instant now);

  /// Frees the keys that are as good as new. The owner calls it about once a second, from any thread.
  void sweep(Instant now);
  /// Delays the expiry of the keys that are stored now.
  void extend_expiry(const ExpiryExtension& extension, Instant now);
  Counts counts() const;
  /// The memory that the keys take. It visits every key.
  std::size_t bytes() const;

  /// The state of the charge's key as it was last written, open holds counting as spent.
  SavedKey save(const Charge& charge, Instant now);
  /// Makes `saved` the state of the charge's key.
  void restore(const Charge& charge, const SavedKey& saved, Instant now);

  // For copying the whole store to another process. Nothing else may use either store meanwhile.
  StoreLayout layout() const;
  void for_each_key(const std::function<void(const KeyCopy&, KeyLog)>& visit) const;
  /// Empties the store, and makes it ready for the keys of one that has this layout.
  void adopt_layout(const StoreLayout& layout, std::size_t max_keys);
  void add_key(const KeyCopy& key, KeyLog log);

 private:
  class Locks;

  std::size_t shard_index(const Digest& digest) const;
  Shard& shard_of(const Digest& digest) const;
  void hash_keys(std::span<const Charge> charges, std::span<Outcome> outcomes) const;
  void decide_hashed(std::span<const Charge> charges, std::span<Outcome> outcomes, Intent intent, Instant now,
                     bool rule_is_fixed = false);
  bool try_decide(std::span<const Charge> charges, std::span<Outcome> outcomes, Intent intent, Instant now,
                  bool rule_is_fixed);

  SipKey secret_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::atomic<std::uint64_t> overflows_{0};
};

}  // namespace penstock::engine
