#include "io/net/dialer.hpp"

#include <cerrno>
#include <utility>

#include "io/net/loop_state.hpp"
#include "io/net/unix_socket.hpp"

namespace penstock::net {
namespace {

/// How long to wait for one address to accept, when there is another to try.
constexpr Millis timeout_per_address{2000};
constexpr Millis full_backlog_pause{10};

}  // namespace

Dialer::Dialer(Loop& loop, const std::string& host, std::uint16_t port, std::function<void(Result)> done)
    : loop_{loop},
      done_{std::move(done)},
      result_{.peer = {.port = port}},
      start_{loop, [this] { try_next_address(); }},
      address_deadline_{loop, [this] { try_next_address(); }} {
  if (host.starts_with('/')) {
    socket_path_ = host;
    start_.schedule();
    return;
  }
  loop.state().resolver.resolve(host, [weak = std::weak_ptr{self_}](const Resolution& resolution) {
    const auto self = weak.lock();
    if (!self) return;
    Dialer& dialer = **self;
    dialer.addresses_ = resolution.addresses;
    dialer.result_.error = resolution.error;
    dialer.start_.schedule();
  });
}

void Dialer::try_next_address() {
  watch_.reset();
  address_deadline_.clear();
  if (!socket_path_.empty()) return try_unix_socket();
  while (tried_ < addresses_.size()) {
    result_.peer.address = addresses_[tried_++];
    result_.descriptor = Descriptor::open_tcp(result_.peer.address);
    SocketAddress address{result_.peer};
    if (result_.descriptor &&
        (::connect(result_.descriptor.get(), address.get(), address.size) == 0 || errno == EINPROGRESS)) {
      watch_.emplace(loop_, result_.descriptor, [this] { on_connect_result(); });
      watch_->want(Watch::writable);
      if (tried_ < addresses_.size()) address_deadline_.expire_in(timeout_per_address);
      return;
    }
    result_.error = describe_errno(errno);
  }
  result_.descriptor = {};
  finish();
}

void Dialer::try_unix_socket() {
  auto address = unix_address(socket_path_);
  Descriptor opened = open_unix_socket();
  if (!address) {
    result_.error = describe_errno(ENAMETOOLONG);
  } else if (opened && ::connect(opened.get(), address->get(), address->size) == 0) {
    result_.descriptor = std::move(opened);
  } else if (errno == EAGAIN) {
    // The server's backlog is full. TCP would try again by itself, but a Unix socket fails at once.
    return address_deadline_.expire_in(full_backlog_pause);
  } else {
    result_.error = describe_errno(errno);
  }
  finish();
}

void Dialer::on_connect_result() {
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(result_.descriptor.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error == 0) return finish();
  result_.error = describe_errno(error);
  try_next_address();
}

void Dialer::finish() {
  watch_.reset();
  address_deadline_.clear();
  std::exchange(done_, {})(std::move(result_));
}

}  // namespace penstock::net
