#include "io/net/listener.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <list>
#include <utility>

#include "base/check/contain.hpp"
#include "io/net/port_state.hpp"
#include "io/net/proxy_header.hpp"
#include "io/net/socket.hpp"

namespace penstock::net {
namespace {

constexpr int accepts_per_iteration = 32;
constexpr Millis proxy_header_timeout{10'000};
constexpr Millis pause_after_accept_failure{100};

rlimit descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

/// Descriptors are given lowest first, so a high number means that few are left. The last eighth is
/// kept for upstreams, stores and files, without which the connections already here cannot be served.
rlim_t first_reserved_descriptor() {
  const rlim_t limit = descriptor_limit().rlim_cur;
  return limit - limit / 8;
}

bool turns_away(const PortOptions& options, const ip::Address& client) {
  return options.turns_away && !ip::any_contains(options.trusted_proxies, client) &&
         options.turns_away(client);
}

struct AcceptedConnection {
  Descriptor descriptor;
  ip::Endpoint peer;
  std::shared_ptr<ConnectionSlot> slot;
};

}  // namespace

class Listener::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, std::shared_ptr<PortState> port, OnAccept on_accept, std::string refusal, Task on_refusal)
      : loop_{loop},
        port_{std::move(port)},
        on_accept_{std::move(on_accept)},
        refusal_{std::move(refusal)},
        on_refusal_{std::move(on_refusal)},
        resume_deadline_{loop, [this] { watch_->want(Watch::readable); }} {}

  void start() {
    const std::lock_guard lock{port_->mutex};
    entry_ = std::make_shared<PortState::ListenerEntry>(PortState::ListenerEntry{&loop_, weak_from_this()});
    port_->listeners.push_back(entry_);
    watch_.emplace(loop_, port_->descriptor, [this] { accept_some(); });
    watch_->want(Watch::readable);
  }

  void stop() {
    watch_.reset();
    resume_deadline_.clear();
    header_readers_.clear();
    const std::lock_guard lock{port_->mutex};
    std::erase(port_->listeners, entry_);
    entry_->loop = nullptr;
    if (port_->listeners.empty()) port_->descriptor = {};
  }

 private:
  /// A connection whose PROXY header is still to come.
  struct ProxyHeaderReader final : StreamObserver {
    std::size_t on_data(std::string_view bytes) override {
      return listener->on_proxy_header_data(*this, bytes);
    }
    void on_close(const CloseReason& /*closure*/) override { listener->header_readers_.erase(position); }
    void on_timeout() override { listener->header_readers_.erase(position); }

    State* listener = nullptr;
    Socket* socket = nullptr;
    ConnectionSlot* slot = nullptr;
    Stream stream;
    std::list<ProxyHeaderReader>::iterator position;
  };

  std::shared_ptr<const PortOptions> current_options() const {
    const std::lock_guard lock{port_->mutex};
    return port_->options;
  }

  void accept_some() {
    if (!port_->is_accepting) return watch_->want(0);
    const rlim_t first_reserved = first_reserved_descriptor();
    const std::shared_ptr<const PortOptions> options = current_options();
    const auto keep = shared_from_this();  // `on_accept_` may destroy the Listener.
    for (int count = 0; count < accepts_per_iteration && watch_; ++count) {
      SocketAddress address;
      Descriptor descriptor{
          ::accept4(port_->descriptor.get(), address.get(), &address.size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
      if (descriptor) {
        check::contain("accepting a connection", [&] {
          const ip::Endpoint peer = to_endpoint(*address.get());
          if (!turns_away(*options, peer.address)) admit({std::move(descriptor), peer}, first_reserved);
        });
      } else if (errno != ECONNABORTED) {
        return errno == EAGAIN ? watch_->clear_ready(Watch::readable)
                               : pause_accepting(describe_errno(errno));
      }
    }
    if (watch_) watch_->want(Watch::readable);
  }

  void pause_accepting(std::string_view why) {
    watch_->want(0);
    resume_deadline_.expire_in(pause_after_accept_failure);
    port_->warn(why);
  }

  void admit(AcceptedConnection accepted, rlim_t first_reserved) {
    if (std::cmp_greater_equal(accepted.descriptor.get(), first_reserved))
      return refuse(accepted, "few file descriptors are left; raise `ulimit -n`");
    accepted.slot = ConnectionSlot::acquire(port_, entry_);
    if (!accepted.slot) return refuse(accepted, "max_connections is reached");
    if (!accepted.slot->count_for_client(accepted.peer.address))
      return refuse(accepted, too_many_from(accepted.peer));
    if (accepted.slot->entry() == entry_) return adopt(std::move(accepted));

    const auto entry = accepted.slot->entry();
    const auto handed_over = std::make_shared<AcceptedConnection>(std::move(accepted));
    const std::lock_guard lock{port_->mutex};  // Keeps the other loop from being destroyed.
    if (entry->loop == nullptr) return;
    entry->loop->post([handed_over, weak = entry->listener] {
      if (const auto listener = weak.lock()) listener->adopt(std::move(*handed_over));
    });
  }

  static std::string too_many_from(const ip::Endpoint& client) {
    return client.address.to_string() + " has reached max_connections_per_client";
  }

  void refuse(const AcceptedConnection& accepted, std::string_view why) {
    port_->warn(why);
    if (const std::lock_guard lock{port_->mutex}; port_->options->tls) return;
    std::array<char, 4096> request{};  // Left unread, it would turn the close into a reset.
    ::recv(accepted.descriptor.get(), request.data(), request.size(), 0);
    ::send(accepted.descriptor.get(), refusal_.data(), refusal_.size(), MSG_NOSIGNAL);
    if (on_refusal_) on_refusal_();
  }

  void adopt(AcceptedConnection accepted) {
    ConnectionSlot& slot = *accepted.slot;
    const PortOptions& options = slot.options();
    auto* socket = new Socket{loop_, std::move(accepted.descriptor), accepted.peer, std::move(accepted.slot)};
    Stream stream{socket};
    if (!options.proxy_protocol || !ip::any_contains(options.trusted_proxies, accepted.peer.address)) {
      return hand_over(std::move(stream), *socket, options);
    }
    ProxyHeaderReader& reader = header_readers_.emplace_front();
    reader.listener = this;
    reader.socket = socket;
    reader.slot = &slot;
    reader.position = header_readers_.begin();
    reader.stream = std::move(stream);
    reader.stream.observe(reader);
    reader.stream.expire_in(proxy_header_timeout);
  }

  std::size_t on_proxy_header_data(ProxyHeaderReader& reader, std::string_view bytes) {
    const ProxyHeader header = read_proxy_header(bytes);
    if (header.status == ProxyHeader::Status::incomplete) return 0;
    Stream stream = std::move(reader.stream);
    Socket& socket = *reader.socket;
    ConnectionSlot& slot = *reader.slot;
    header_readers_.erase(reader.position);

    if (header.client && turns_away(slot.options(), header.client->address)) return header.size;
    if (header.status == ProxyHeader::Status::malformed) {
      port_->warn(stream.peer().address.to_string() + " is a trusted proxy, but sent no PROXY header");
    } else if (header.client && !slot.count_for_client(header.client->address)) {
      port_->warn(too_many_from(*header.client));
      if (!slot.options().tls) stream.write(refusal_);
      if (!slot.options().tls && on_refusal_) on_refusal_();
    } else {
      if (header.client) socket.set_peer(*header.client);
      stream.never_expire();
      stream.resume();  // Offers what followed the header to the next observer.
      hand_over(std::move(stream), socket, slot.options());
    }
    return header.size;
  }

  void hand_over(Stream stream, Socket& socket, const PortOptions& options) {
    if (options.tls) socket.accept_tls(*options.tls);
    on_accept_(std::move(stream));
  }

  Loop& loop_;
  std::shared_ptr<PortState> port_;
  std::shared_ptr<PortState::ListenerEntry> entry_;
  OnAccept on_accept_;
  std::string refusal_;
  Task on_refusal_;
  std::optional<Watch> watch_;
  Deadline resume_deadline_;
  std::list<ProxyHeaderReader> header_readers_;
};

Listener::Listener(Loop& loop, const Port& port, OnAccept on_accept, std::string refusal, Task on_refusal)
    : state_{std::make_shared<State>(loop, port.state_, std::move(on_accept), std::move(refusal),
                                     std::move(on_refusal))} {
  state_->start();
}

Listener::~Listener() {
  state_->stop();
}

void raise_descriptor_limit() {
  rlimit limit = descriptor_limit();
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace penstock::net
