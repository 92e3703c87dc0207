#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/net/descriptor.hpp"
#include "io/net/loop.hpp"
#include "io/net/resolver.hpp"
#include "io/net/watch.hpp"

namespace penstock::net {

/// Connects to the first of a host's addresses that accepts. Destroying it gives up.
class Dialer {
 public:
  struct Result {
    Descriptor descriptor;  ///< Empty on failure.
    ip::Endpoint peer;
    std::string error;
  };

  /// A `host` that begins with `/` is the path of a Unix socket. `done` is called once, later, and may
  /// destroy this object.
  Dialer(Loop& loop, const std::string& host, std::uint16_t port, std::function<void(Result)> done);

 private:
  void try_next_address();
  void try_unix_socket();
  void on_connect_result();
  void finish();

  Loop& loop_;
  std::function<void(Result)> done_;
  std::string socket_path_;
  std::vector<ip::Address> addresses_;
  std::size_t tried_ = 0;
  Result result_;
  std::optional<Watch> watch_;
  Deferred start_;
  Deadline address_deadline_;
  std::shared_ptr<Dialer*> self_ = std::make_shared<Dialer*>(this);  ///< A look-up can outlast the dialer.
};

}  // namespace penstock::net
