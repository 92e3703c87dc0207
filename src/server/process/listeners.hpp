#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

#include "io/net/listener.hpp"
#include "server/process/settings.hpp"

namespace penstock::process {

class Worker;

/// One listener on one worker. It is made, called and destroyed on that worker's thread.
class WorkerListener {
 public:
  virtual ~WorkerListener() = default;
  /// The config was reloaded. `Config::listen` names the same listeners as at the start.
  virtual void use(const Settings& settings) = 0;
  /// Stops accepting, and calls `done` once the requests in flight have ended.
  virtual void drain(net::Task done) = 0;
  /// False while work remains that outlives its request, such as an LLM call whose client has left.
  virtual bool idle() const { return true; }
};

struct OpenPort;

struct ListenerKind {
  /// The port outlives the result.
  using Open = std::unique_ptr<WorkerListener>(Worker& worker, const OpenPort& port,
                                               const Settings& settings);

  std::string_view name;  ///< One of `config::Listeners::names`.
  Open* open;
  /// Served by the main thread alone, where it may call any method of `Server`, and closed last.
  bool on_main_thread = false;
};

/// One address of a listener.
struct OpenPort {
  const config::Listener& setting(const Settings& settings) const {
    return settings.config.listen.named(kind->name)[index];
  }

  const ListenerKind* kind;
  std::size_t index;  ///< Among the addresses of its kind.
  net::Port port;
};

// Each is defined in the file NAME_listener.cpp, or in service_listeners.cpp.
ListenerKind::Open open_gateway;
ListenerKind::Open open_redirect;
ListenerKind::Open open_api;
ListenerKind::Open open_grpc;
ListenerKind::Open open_resp;
ListenerKind::Open open_admin;

inline constexpr std::array listener_kinds{
    ListenerKind{"gateway", open_gateway},   ListenerKind{"api", open_api},
    ListenerKind{"grpc", open_grpc},         ListenerKind{"resp", open_resp},
    ListenerKind{"admin", open_admin, true},
};

}  // namespace penstock::process
