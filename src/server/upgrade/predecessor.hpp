#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "io/net/watch.hpp"
#include "server/upgrade/carried_holds.hpp"
#include "server/upgrade/channel.hpp"
#include "store/handover/counts.hpp"

namespace penstock::upgrade {

/// The old process, as the new one sees it once it has taken over. It makes that process's decisions and
/// settlements, on one loop, until the process ends.
class Predecessor {
 public:
  using OnBan = std::function<void(std::string_view ban)>;

  /// Returns once `holds` has the old process's. `store` must complete each request at once. `slots` are
  /// those of the old process's requests.
  Predecessor(net::Loop& loop, Channel channel, engine::Store& store, HoldKeeper& holds,
              store::handover::OpenSlots slots, OnBan on_ban);

  bool has_ended() const { return has_ended_; }

 private:
  void on_readable();
  void serve_next();
  std::string carry_out(std::string bytes);
  std::string decide_or_settle(std::string bytes);

  Channel channel_;
  engine::Store& store_;
  HoldKeeper& holds_;
  store::handover::OpenSlots slots_;
  OnBan on_ban_;
  net::Watch watch_;
  bool has_passed_holds_ = false;
  bool has_ended_ = false;
};

}  // namespace penstock::upgrade
