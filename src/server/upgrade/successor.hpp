#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/net/watch.hpp"
#include "server/upgrade/carried_holds.hpp"
#include "server/upgrade/channel.hpp"
#include "server/upgrade/counts_file.hpp"
#include "store/handover/request_codec.hpp"

namespace penstock::upgrade {

/// The new process, as the old one sees it. Once it has taken over, it is the old one's store, for any
/// thread. If it has not, destroying this kills it.
class Successor final : public engine::Store, public HoldKeeper {
 public:
  /// Runs whatever is now at this program's path, with the same arguments. `on_news` is called when it has
  /// sent its terms, ended or run out of time. Throws std::runtime_error.
  Successor(net::Loop& loop, std::vector<int> sockets, const net::Task& on_news);
  ~Successor() override;
  Successor(const Successor&) = delete;
  Successor& operator=(const Successor&) = delete;

  pid_t pid() const { return pid_; }
  bool has_news() const { return has_news_; }
  const CountsFile& counts() const { return counts_; }

  // The steps after `on_news`. Each throws std::runtime_error with the reason why the upgrade cannot go on.
  void check_terms(const std::string& ours);
  /// Waits until the new process serves.
  void hand_over(bool with_data_dir);

  /// Ends the process, and waits until it has let go of its files.
  void abandon();

  engine::Completion decide(engine::StoreRequest& request, core::Instant now) override;
  engine::Completion settle(engine::StoreRequest& request, core::Instant now) override;
  void keep(store::handover::Hold hold) override;
  std::optional<store::handover::Hold> take(const std::string& id) override;
  void keep_ban(const std::string& ban);
  /// Lets the new process accept connections.
  void report_holds_passed();

 private:
  /// None, which is logged once, if the process is gone.
  std::optional<std::string> ask(std::string_view message);
  engine::Completion forward(store::handover::Operation operation, engine::StoreRequest& request,
                             core::Instant now);

  CountsFile counts_;
  std::optional<Channel> channel_;
  std::optional<net::Watch> watch_;
  net::Timer timeout_;
  pid_t pid_ = 0;
  bool has_news_ = false;
  bool must_kill_ = true;

  std::mutex mutex_;  ///< One request is on the channel at a time.
  bool is_lost_ = false;
};

}  // namespace penstock::upgrade
