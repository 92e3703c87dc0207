#pragma once

#include <functional>
#include <map>
#include <string>

#include "limits/engine/sip_hash.hpp"
#include "limits/sharing/interceptor.hpp"

namespace penstock::sharing {

/// The most keys for which one thread remembers what it admitted during an outage.
inline constexpr std::size_t max_write_back_keys = 100'000;

/// The costs admitted while the store was unavailable, to be charged to it when it is back. A cost is dropped
/// once it is too old to count against its limit.
class OutageWriteBack {
 public:
  /// Is told, whenever that changes, all that a key would owe the store if this process died now. That is the
  /// charge's cost. `id` stands for the key and its limit, and `since` is when the cost last grew.
  using OnOwed = std::function<void(std::uint64_t id, const Charge&, Instant since)>;

  OutageWriteBack(engine::Store& store, OnOwed on_owed) : store_(store), on_owed_(std::move(on_owed)) {}

  /// A negative `cost` takes back part of what is still unsent. `held` is the change in the likely cost of
  /// the key's open holds, which is owed but not sent.
  void add(const Charge& charge, Cost cost, Cost held, Instant now);
  /// Sends some of the costs to the store. Those that fail are kept for the next call.
  void flush(Instant now);
  bool empty() const { return pending_.empty(); }

 private:
  struct PendingCost final : StoreRequest {
    void on_complete() override;

    engine::Limit limit;
    std::string key;
    bool tenant = false;
    OutageWriteBack* owner = nullptr;
    std::uint64_t id = 0;
    Cost unsent;
    Cost held;
    Instant added_at;
    Micros expires_at{};  ///< Steady time.
    Charge sent;
    Outcome outcome;
    bool in_flight = false;
  };

  void send(PendingCost& pending, Instant now);
  void tell_owed(const PendingCost& pending) const;

  engine::Store& store_;
  OnOwed on_owed_;
  engine::SipKey secret_ = engine::SipKey::random();
  std::map<engine::Digest, PendingCost> pending_;
  engine::Digest last_tried_;
};

}  // namespace penstock::sharing
