#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "io/http/url.hpp"
#include "limits/engine/permit.hpp"
#include "upstream/adaptive/adaptive_limit.hpp"
#include "upstream/server_health.hpp"

namespace penstock::upstream {

class ServerPool;

/// Never used twice in a process.
enum class ServerId : std::uint64_t {};

/// One server of a pool. Its public members never change, and the rest are under the pool's lock.
class Server {
 public:
  Server(http::Url base, std::string one_address, core::Micros wall_offset);

  /// What `name` is for a server with this URL and address.
  static std::string name_of(const http::Url& base, const std::string& one_address);

  const ServerId id;
  const http::Url url;        ///< Its `target` is the base path, which may be empty.
  const std::string address;  ///< One address of the URL's host, or empty for any.
  const std::string name;     ///< For the log and the metrics.

 private:
  friend class ServerPool;

  int in_flight_ = 0;
  int awaiting_retake_ = 0;  ///< Slots that `Slot::retake` has had no room for. They go before the queue.
  AdaptiveLimit adaptive_;
  ServerHealth health_;
  core::Micros heard_at_{};      ///< Its last response, or when it ceased to be idle.
  core::Micros ask_store_at_{};  ///< Until then, its slots are left to the other nodes.
  core::Micros latency_{};       ///< A moving mean of its times to a response.
  unsigned fleet_releases_ = 0;
};

/// One request's place at a server. It keeps the server known until it is destroyed, even once released.
/// The pool must outlive a slot that is held. Never release one under a pacer's lock.
class Slot {
 public:
  struct Span {
    core::Micros start;
    core::Micros end;
  };

  Slot() = default;
  Slot(Slot&& other) noexcept { *this = std::move(other); }
  Slot& operator=(Slot&& other) noexcept;
  ~Slot() { release(); }

  explicit operator bool() const { return server_ != nullptr; }
  bool is_held() const { return state_.held; }
  const std::shared_ptr<Server>& server() const { return server_; }
  ServerPool& pool() const { return *pool_; }

  /// Keeps the store's permit for this slot, if the limit is for the whole fleet.
  void keep(engine::Permit permit) { permit_ = std::move(permit); }
  /// At most once. It also releases the slot, unless that lasts to the end of a response that has begun.
  void report(const AttemptResult& result, bool response_goes_on);
  /// `held` is when the server worked on the request, if that is known. Repeats do nothing.
  void release(std::optional<Span> held = std::nullopt) noexcept;
  /// Takes a released slot again, if the server has room or with `force`, and returns whether it is held.
  /// After false, the server takes no new request until this slot is retaken or released.
  bool retake(core::Micros now, bool force);

 private:
  friend class ServerPool;

  struct State {
    bool held = false;
    bool adaptive = false;  ///< The adaptive limit counts it.
    bool responded = false;
    bool trial = false;
    bool awaits_retake = false;
    bool fleet = false;  ///< It had a permit from the store.
  };

  void drop_permit();

  ServerPool* pool_ = nullptr;
  std::shared_ptr<Server> server_;
  State state_;
  engine::Permit permit_;
};

}  // namespace penstock::upstream
