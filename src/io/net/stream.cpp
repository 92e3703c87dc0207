#include "io/net/stream.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "io/net/socket.hpp"

namespace penstock::net {
namespace {

constexpr std::size_t high_water = std::size_t{64} << 10;
constexpr std::size_t large_piece = std::size_t{32} << 10;

/// What a Unix socket has sent is with its peer already. There SIOCOUTQ gives the memory of the buffers that
/// the peer has not finished reading, which says nothing of how much it has read.
std::size_t unacknowledged_in_kernel(int descriptor) {
  int bytes = 0;
  if (::ioctl(descriptor, SIOCOUTQ, &bytes) != 0 || bytes == 0) return 0;
  int family = AF_UNIX;
  socklen_t size = sizeof family;
  ::getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family == AF_UNIX ? 0 : static_cast<std::size_t>(bytes);
}

}  // namespace

Stream& Stream::operator=(Stream&& other) noexcept {
  if (this != &other) {
    close();
    socket_ = std::exchange(other.socket_, nullptr);
  }
  return *this;
}

Stream Stream::connect(Loop& loop, const Destination& destination, StreamObserver& observer) {
  return Stream{new Socket{loop, destination, observer}};
}

void Stream::observe(StreamObserver& observer) {
  socket_->observer_ = &observer;
}

bool Stream::write(std::string_view bytes) {
  Socket& socket = *socket_;
  if (socket.broken_) {
    socket.dropped_ += bytes.size();
    await_drain();
    return false;
  }
  // A large piece is worth a system call of its own, which saves copying it.
  const bool can_send = socket.descriptor_ && !socket.tls_ && !socket.kernel_full_;
  if (bytes.size() >= large_piece && can_send) bytes = socket.send_with_unsent(bytes);
  socket.flush_.schedule();
  try {
    (socket.tls_ ? socket.unencrypted_ : socket.unsent_).append(bytes);
  } catch (...) {
    socket.lost_bytes_ = socket.broken_ = true;  // Nothing may be sent after the gap.
    throw;
  }
  if (socket.backlog() < high_water) return true;
  socket.drain_awaited_ = true;
  return false;
}

std::size_t Stream::backlog() const {
  return socket_->backlog();
}

void Stream::await_drain() {
  socket_->drain_awaited_ = true;
  socket_->flush_.schedule();
}

std::size_t Stream::in_flight() const {
  const std::size_t unsent = socket_->backlog() + socket_->dropped_;
  return socket_->descriptor_ ? unsent + unacknowledged_in_kernel(socket_->descriptor_.get()) : unsent;
}

std::size_t Stream::unacknowledged() const {
  // An orderly close acknowledges all that came before it. A reset says nothing of what was read.
  const bool orderly = !socket_->reset_ && socket_->close_reason_ &&
                       socket_->close_reason_->cause != CloseReason::Cause::timeout;
  return orderly ? in_flight() : socket_->backlog() + socket_->dropped_;
}

void Stream::pause() {
  socket_->paused_ = true;
  socket_->read_size_ = Socket::first_read_size;
}

void Stream::resume() {
  Socket& socket = *socket_;
  socket.paused_ = socket.ignoring_data_ = socket.hangup_reported_ = false;
  socket.update_watch();
  if (socket.unread_.empty() && !socket.delivering_ && !socket.close_reason_ && !socket.unread_is_encrypted_)
    return;
  socket.redelivery_due_ = true;
  socket.redeliver_.schedule();
}

void Stream::expire_in(Millis wait) {
  socket_->owner_deadline_.expire_in(wait);
}

void Stream::never_expire() {
  socket_->owner_deadline_.clear();
}

void Stream::set_write_timeout(Millis wait) {
  socket_->write_timeout_ = wait;
}

void Stream::start_tls(const std::shared_ptr<const TlsClient>& tls, const std::string& host) {
  Socket& socket = *socket_;
  socket.tls_ = std::make_unique<TlsSession>(*tls, host, socket.unsent_);
  socket.connecting_ = socket.unread_is_encrypted_ = true;
  socket.io_deadline_.expire_in(Destination{}.connect_timeout);
  socket.flush_.schedule();
  resume();
}

void Stream::close() {
  if (socket_ != nullptr) std::exchange(socket_, nullptr)->release(true);
}

void Stream::expect_nothing_more() {
  socket_->expects_nothing_ = !socket_->tls_;  // A TLS peer still sends close_notify.
}

void Stream::abort() {
  if (socket_ != nullptr) std::exchange(socket_, nullptr)->release(false);
}

const ip::Endpoint& Stream::peer() const {
  return socket_->peer_;
}

bool Stream::is_tls() const {
  return socket_->tls_ != nullptr;
}

}  // namespace penstock::net
