#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/net/loop.hpp"
#include "store/handover/request_codec.hpp"

namespace penstock::upgrade {

/// Keeps holds that have outlived the process that made them.
class HoldKeeper {
 public:
  virtual ~HoldKeeper() = default;
  virtual void keep(store::handover::Hold hold) = 0;
  /// Gives up the hold, if it has it. The caller must settle it or give it back.
  virtual std::optional<store::handover::Hold> take(const std::string& id) = 0;
};

/// The holds that earlier processes passed to this one. One that expires keeps the cost that it held.
class CarriedHolds final : public HoldKeeper {
 public:
  /// `store` must complete each settlement at once.
  CarriedHolds(net::Loop& loop, engine::Store& store);

  void keep(store::handover::Hold hold) override;
  std::optional<store::handover::Hold> take(const std::string& id) override;

  /// Gives `next` every hold, and from then on passes each call to it.
  void forward_to(HoldKeeper& next);
  void expire_all() { expire_until(net::Millis::max()); }

 private:
  using Expiries = std::multimap<net::Millis, std::string>;

  struct Kept {
    std::string settlement;
    Expiries::iterator expiry;
  };

  store::handover::Hold remove(std::string id);
  void expire_until(net::Millis time);

  net::Loop& loop_;
  engine::Store& store_;
  HoldKeeper* next_ = nullptr;
  std::map<std::string, Kept> by_id_;
  Expiries expiries_;
  net::Timer timer_;
};

}  // namespace penstock::upgrade
