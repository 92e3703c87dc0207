#include "io/http/client.hpp"

#include <utility>

#include "io/http/client_connection.hpp"
#include "io/http/proxy.hpp"

namespace penstock::http {
namespace {

/// Gives `start` a connection, and closes that if it throws.
template <class Start>
Call& start_call(ClientState& state, Start start) {
  ClientConnection& connection = ClientConnection::acquire(state);
  try {
    start(connection);
  } catch (...) {
    connection.close();
    throw;
  }
  return connection;
}

}  // namespace

ClientConnection::ClientConnection(ClientState& client)
    : client_{client}, finish_{client.loop, [this] { finish_if_done(); }} {}

ClientConnection& ClientConnection::acquire(ClientState& client) {
  client.loop.verify_thread();
  if (client.idle.empty()) {
    client.busy.push_front(std::make_shared<ClientConnection>(client));
  } else {
    client.busy.splice(client.busy.begin(), client.idle, client.idle.begin());
  }
  ClientConnection& connection = *client.busy.front();
  connection.list_ = &client.busy;
  connection.position_ = client.busy.begin();
  return connection;
}

void ClientConnection::cancel() {
  if (verify_in_flight()) close();
}

void ClientConnection::close() {
  if (call_.observer != nullptr) stream_.abort();
  discard();
}

void ClientConnection::discard() {
  if (list_ == nullptr) return;
  call_.observer = nullptr;
  if (stream_ && stream_.backlog() > 0) stream_.abort();
  stream_.close();
  client_.loop.dispose(std::move(*position_));
  std::exchange(list_, nullptr)->erase(position_);
}

Client::Client(net::Loop& loop, const Url& origin, ClientOptions options) {
  if (!origin.tls) {
    options.tls = nullptr;
  } else if (!options.tls) {
    options.tls = net::TlsClient::system();
  }
  if (!options.proxy) options.proxy = proxy_from_environment(origin);
  state_ = std::make_unique<ClientState>(ClientState{loop, origin, origin.authority(), std::move(options)});
}

Client::~Client() {
  for (auto* connections : {&state_->busy, &state_->idle}) {
    while (!connections->empty()) connections->front()->close();
  }
}

Call& Client::send(const RequestHead& head, std::string_view body, CallObserver& observer,
                   CallOptions options) {
  return start_call(*state_, [&](ClientConnection& connection) {
    connection.start(head, body.size(), observer, options);
    connection.write(body);
    connection.end({});
  });
}

Call& Client::send(const RequestHead& head, const Body& body, CallObserver& observer, CallOptions options) {
  constexpr std::size_t longest_copied = std::size_t{1} << 20;
  const std::string_view original = body.original();
  if (original.size() > longest_copied) {
    return start_call(
        *state_, [&](ClientConnection& connection) { connection.start_with(head, body, observer, options); });
  }
  if (body.edits().empty()) return send(head, original, observer, options);
  return send(head, text::edited(original, body.edits()), observer, options);
}

Call& Client::begin(const RequestHead& head, CallObserver& observer, CallOptions options) {
  return start_call(*state_, [&](ClientConnection& connection) {
    connection.start(head, head.content_length, observer, options);
  });
}

}  // namespace penstock::http
