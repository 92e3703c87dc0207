#include "io/resp/server.hpp"

#include <string>
#include <utility>

#include "base/log/peer_problems.hpp"

namespace penstock::resp {

/// One client's connection.
class Server::ClientConnection final : public net::StreamObserver {
 public:
  ClientConnection(Server& server, net::Stream stream)
      : server_(server),
        stream_(std::move(stream)),
        outbox_([this] { send_and_continue(); }),
        session_(server.make_session_(outbox_)) {}

  void start(std::list<ClientConnection>::iterator self) {
    self_ = self;
    stream_.observe(*this);
    if (!session_->authenticated()) stream_.expire_in(server_.request_timeout_);
  }

  /// May destroy this object.
  void finish() {
    outbox_.close();
    send_and_continue();
  }

 private:
  std::size_t on_data(std::string_view bytes) override {
    std::size_t used = 0;
    bool unfinished = false;
    while (used < bytes.size() && can_read()) {
      const Request request = server_.reader_.read(bytes.substr(used));
      if (!request.error.empty()) {
        log::report(log::PeerProblem::malformed_resp, "a Redis client's request could not be read: {}",
                    request.error);
        outbox_.reply().error("ERR Protocol error: " + std::string{request.error});
        outbox_.close();
      } else if (request.size == 0) {
        unfinished = true;
        break;
      }
      used += request.size;
      if (!request.arguments.empty()) outbox_.serve_request([&] { session_->on_request(request.arguments); });
      if (outbox_.full()) send();
    }
    watch_for_stall(unfinished, used != 0);
    send_and_continue();
    return used;
  }

  void on_drain() override {
    congested_ = false;
    send_and_continue();
  }

  // A client that has only stopped sending still reads the replies that are due.
  void on_close(const net::CloseReason& close_reason) override {
    if (close_reason.cause == net::CloseReason::Cause::finished) return finish();
    server_.remove(self_);
  }

  void on_timeout() override {
    outbox_.reply().error(session_->authenticated() ? "ERR timed out in the middle of a request"
                                                    : "NOAUTH timed out before authentication");
    finish();
  }

  bool can_read() const { return !congested_ && !outbox_.closed() && !outbox_.full(); }

  /// The timeout runs from the first byte of a request. More bytes of the same request do not restart it.
  void watch_for_stall(bool unfinished, bool progressed) {
    if (!session_->authenticated()) return;
    if (!unfinished) {
      stream_.never_expire();
    } else if (progressed || !unfinished_) {
      stream_.expire_in(server_.request_timeout_);
    }
    unfinished_ = unfinished;
  }

  void send() {
    if (outbox_.ready().empty()) return;
    if (!check::contain("sending RESP replies", [this] { congested_ = !stream_.write(outbox_.ready()); }))
      outbox_.abandon();
    outbox_.mark_sent();
  }

  /// Sends what is ready, then reads on, waits or ends. May destroy this object.
  void send_and_continue() {
    send();
    if (outbox_.closed() && !outbox_.waiting()) {
      server_.remove(self_);
    } else if (paused_ == can_read()) {
      paused_ = !paused_;
      paused_ ? stream_.pause() : stream_.resume();
    }
  }

  Server& server_;
  std::list<ClientConnection>::iterator self_;
  net::Stream stream_;
  Outbox outbox_;
  std::unique_ptr<Session> session_;
  bool congested_ = false;
  bool paused_ = false;
  bool unfinished_ = false;
};

Server::Server(net::Loop& loop, const net::Port& port, MakeSession make_session, net::Millis request_timeout)
    : make_session_(std::move(make_session)),
      request_timeout_(request_timeout),
      report_drained_(loop, [this] { std::exchange(on_drained_, {})(); }) {
  listener_.emplace(
      loop, port, [this](net::Stream stream) { accept(std::move(stream)); },
      "-ERR max number of clients reached\r\n");
}

Server::~Server() = default;

void Server::drain(net::Task done) {
  listener_.reset();
  on_drained_ = std::move(done);
  if (clients_.empty()) report_drained_.schedule();
  for (auto client = clients_.begin(); client != clients_.end();) (client++)->finish();
}

void Server::accept(net::Stream stream) {
  const auto client = clients_.emplace(clients_.end(), *this, std::move(stream));
  client->start(client);
}

void Server::remove(std::list<ClientConnection>::iterator client) {
  clients_.erase(client);
  if (on_drained_ && clients_.empty()) report_drained_.schedule();
}

}  // namespace penstock::resp
