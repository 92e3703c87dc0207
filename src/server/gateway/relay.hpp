#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/http/client.hpp"
#include "io/http/tunnel.hpp"
#include "server/gateway/context.hpp"

namespace penstock::gateway {

/// Sends an admitted request upstream, streams the response back, and settles.
/// Each side waits while the other is full, so a body of any size passes in constant memory.
class Relay final : http::CallObserver {
 public:
  /// `on_done` is called once for each `start`, when nothing is left to do.
  Relay(Context& context, net::Task on_done);

  /// Without a `body`, it is read from the client as it comes.
  void start(std::optional<std::string_view> body);
  /// For a body that was read ahead. `read` is what has come, and `trailers` is set if that is all of it.
  void start_midway(const std::string& read, const std::optional<http::Headers>& trailers);
  /// The store has recorded the settlement, so the response's last bytes may leave.
  void on_settled();

  /// Whether a stopping server need not wait: for a WebSocket, or a request that goes on only to keep its
  /// slot.
  bool is_expendable() const { return tunnel_ != nullptr || only_keeps_slot_; }
  /// Ends the request now, however far it has got.
  void cut();

 private:
  /// Receives the events of the client's side.
  class ClientSide final : public http::ExchangeObserver {
   public:
    explicit ClientSide(Relay& relay) : relay_(relay) {}

    void on_cancel() override;
    void on_body(std::string_view bytes) override;
    void on_body_end(const http::Headers& trailers) override;
    void on_drain() override;

   private:
    Relay& relay_;
  };

  void on_interim_response(const http::ResponseHead& head) override;
  void on_head(http::ResponseHead& head) override;
  void on_body(std::string_view bytes) override;
  void on_end(const http::Headers& trailers) override;
  void on_failure(const http::Failure& failure) override;
  void on_drain() override;
  void on_upgrade(http::ResponseHead& head, net::Stream stream) override;

  void send(std::optional<std::string_view> body);
  /// Keeps a piece of a body of unknown length. False if it is time to stream instead.
  bool collect(std::string_view bytes);
  /// Gives up waiting for a whole body, and sends what has come as the start of a stream.
  void stream_collected();
  void pass_body(std::string_view bytes);
  /// Ends a request whose body has grown past `max_body`. The upstream never sees that body end.
  void refuse_long_body();
  bool try_another_server(const http::Failure& failure);
  void turn_away(const upstream::Refusal& refusal);
  bool must_keep_slot() const;
  core::Micros time_to_read_on() const;
  void read_on_without_client();
  void count_status(int status);
  engine::Completion settle(bool may_have_arrived);
  void settle_and_end(const http::Headers& trailers);
  void end_with(const http::Failure& failure);
  void end_response(const http::Headers& trailers);
  void finish();

  Context& context_;
  net::Task on_done_;
  ClientSide client_side_{*this};
  http::Call* call_ = nullptr;
  bool must_settle_ = false;
  bool uploading_ = false;   ///< The client's body is passed on as it comes.
  bool collecting_ = false;  ///< Nothing is sent until the client's body is whole.
  /// Runs while a body of unknown length is collected.
  std::unique_ptr<net::Timer> collect_timer_;
  std::optional<net::Millis> collect_until_;  ///< Set unless the upstream is known to read chunks.
  std::uint64_t received_ = 0;                ///< Of the client's body.
  bool body_was_parsed_ = false;
  bool only_keeps_slot_ = false;
  std::string body_;                     ///< Also kept while another server of a pool may need it.
  std::optional<http::Body> long_body_;  ///< Kept for that in place of `body_`, so that it is not copied.
  bool sent_all_ = false;
  bool responding_ = false;
  std::optional<std::uint64_t> unread_;  ///< Of the upstream's body, if it gave a length.
  bool read_last_ = false;
  /// The end of the response, kept back until the settlement is recorded.
  std::string tail_;
  std::optional<http::Headers> trailers_;
  std::unique_ptr<net::Timer> read_on_;  ///< Ends the reading of a response whose client has left.
  std::unique_ptr<http::Tunnel> tunnel_;
};

}  // namespace penstock::gateway
