#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/net/expiring_map.hpp"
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
  /// The one that expires first comes first.
  std::vector<store::handover::Hold> take_all();
  void expire_all() { settlements_.expire_all(); }

 private:
  HoldKeeper* next_ = nullptr;
  net::ExpiringMap<std::string> settlements_;
};

}  // namespace penstock::upgrade
