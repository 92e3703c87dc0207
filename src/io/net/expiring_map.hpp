#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "io/net/loop.hpp"

namespace penstock::net {

/// Values by id, each until its time is up. For one loop's thread.
template <class Value>
class ExpiringMap {
 public:
  struct Entry {
    std::string id;
    std::chrono::microseconds lifetime{};  ///< What is left of it.
    Value value;
  };

  ExpiringMap(Loop& loop, std::function<void(Value)> on_expiry)
      : loop_(loop), on_expiry_(std::move(on_expiry)), timer_(loop, [this] { expire_until(loop_.now()); }) {}

  /// Its id must be new.
  void add(Entry entry) {
    const Millis lifetime = std::max(std::chrono::ceil<Millis>(entry.lifetime), Millis{});
    const auto expiry = expiries_.emplace(loop_.now() + lifetime, entry.id);
    if (expiry == expiries_.begin()) timer_.start(lifetime);
    by_id_.emplace(std::move(entry.id), Kept{std::move(entry.value), expiry});
  }

  bool is_empty() const { return by_id_.empty(); }
  Value* find(const std::string& id) {
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? &found->second.value : nullptr;
  }

  /// There must be such an entry.
  Entry take(const std::string& id) {
    auto node = by_id_.extract(id);
    const Millis lifetime = node.mapped().expiry->first - loop_.now();
    expiries_.erase(node.mapped().expiry);
    return {std::move(node.key()), lifetime, std::move(node.mapped().value)};
  }
  Entry take_soonest() { return take(expiries_.begin()->second); }

  void expire_all() { expire_until(Millis::max()); }

 private:
  using Expiries = std::multimap<Millis, std::string>;

  struct Kept {
    Value value;
    Expiries::iterator expiry;
  };

  void expire_until(Millis time) {
    while (!expiries_.empty() && expiries_.begin()->first <= time) on_expiry_(take_soonest().value);
    if (!expiries_.empty()) timer_.start(expiries_.begin()->first - time);
  }

  Loop& loop_;
  std::function<void(Value)> on_expiry_;
  std::map<std::string, Kept> by_id_;
  Expiries expiries_;
  Timer timer_;
};

}  // namespace penstock::net
