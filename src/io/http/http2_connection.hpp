#pragma once

#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/http/memory_share.hpp"
#include "io/http/served_exchange.hpp"
#include "io/http/server_state.hpp"

// nghttp2's callbacks only record what happened. Handlers are called afterwards, from `serve`, so
// neither side is ever entered from inside the other.
namespace penstock::http {

class Http2Connection;

/// One stream.
class Http2Exchange final : public ServedExchange {
 public:
  explicit Http2Exchange(net::Loop& loop);

  std::string_view version() const override { return "HTTP/2.0"; }
  std::optional<std::string_view> arrived_body() const override;
  void read_body() override;
  void pause_body() override;
  void send_interim_response(const ResponseHead& head) override;
  void respond(int status, const Headers& headers, std::string_view body) override;
  void begin(const ResponseHead& head) override;
  bool write(std::string_view bytes) override;
  void end(const Headers& trailers) override;
  void abort() override;
  net::Stream upgrade(const Headers& headers) override;

 private:
  friend class Http2Connection;

  /// The state that is reset for each stream.
  struct State {
    std::int32_t id = 0;
    std::size_t header_bytes = 0;
    std::size_t memory = 0;  ///< Its part of the connection's `stream_bytes_`.
    HttpError error;
    bool head_arrived = false;
    bool dispatched = false;
    bool body_arrived = false;
    bool wide_window = false;
    bool bodiless = false;
    bool aborted = false;
    bool drain_awaited = false;
    bool serve_scheduled = false;
    bool request_head_freed = false;
    bool closed = false;
    std::size_t sent = 0;  ///< Of `unsent_`.
  };

  void start(Http2Connection& connection, std::int32_t id);
  /// False if the headers are so far past their bound that the connection should end.
  bool add_header(std::string_view name, std::string_view value);
  void add_request_header(std::string_view name, std::string_view value);
  /// Runs a step that stores part of the request. If it throws, `serve` fails this stream.
  template <class Step>
  void store_input(Step step) {
    if (!check::contain("reading a request", step)) state_.error = internal_error;
  }
  /// Calls the handler or the observer for whatever has happened since the last call.
  void serve();
  void start_handling();
  /// Counts `bytes` for this stream, in place of any before. False if the process has no room.
  bool hold_memory(std::size_t bytes);
  void deliver_body();
  /// Frees the head of a request that has its response. A few compressed bytes can make one of 64 KB, and a
  /// client can then leave the response unread.
  void free_request_head();
  void clean_up();
  void on_receive_timeout();
  void on_send_timeout();

  void submit_head(int status, const Headers& headers, std::optional<std::uint64_t> length, bool has_body);
  ssize_t fill_frame(std::uint8_t* frame, std::size_t room, std::uint32_t& flags);
  void offer_unsent();
  void reset(std::uint32_t code);
  nghttp2_session* session() const;

  Http2Connection* connection_ = nullptr;
  State state_;
  std::size_t slot_ = 0;  ///< In the connection's list.
  std::string cookies_;
  std::string unread_;
  std::string unsent_;
  Headers request_trailers_;
  Headers response_trailers_;
  net::Deadline receive_deadline_;
  net::Deadline send_deadline_;
};

class Http2Connection final : public Connection, net::StreamObserver {
 public:
  Http2Connection(ServerState& server, net::Stream stream);

  void drain() override;
  void drop() override;

 private:
  friend class Http2Exchange;

  static const nghttp2_session_callbacks* callbacks();
  Http2Exchange* find(std::int32_t stream_id) const;
  void on_stream_begin(std::int32_t stream_id);
  bool on_header(std::int32_t stream_id, std::string_view name, std::string_view value);
  void on_frame(const nghttp2_frame& frame);
  void on_stream_data(std::int32_t stream_id, std::string_view bytes);
  void on_stream_close(std::int32_t stream_id);

  std::size_t on_data(std::string_view bytes) override;
  void on_close(const net::CloseReason& close_reason) override;
  void on_drain() override;
  void on_timeout() override;

  /// Schedules `exchange.serve()` and the sending of frames for the end of this loop iteration.
  void schedule_serve(Http2Exchange& exchange);
  void serve_and_send();
  void serve_waiting();
  void send_frames();
  void remove_exchange(Http2Exchange& exchange);
  void note_abandoned_stream();
  void hold_unfinished_head(std::size_t more);
  void refuse_new_streams();
  void terminate(std::uint32_t code);

  ServerState& server_;
  net::Stream stream_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr, nghttp2_session_del};
  std::vector<std::shared_ptr<Http2Exchange>> exchanges_;
  std::vector<Http2Exchange*> waiting_;
  std::vector<nghttp2_nv> header_list_;  ///< For putting one head together.
  net::Deferred serve_and_send_;
  net::Deadline drain_deadline_;  ///< When draining, for streams that were already on their way.
  MemoryShare<UnfinishedHead> head_memory_;
  MemoryShare<OpenStreams> stream_memory_;
  std::size_t stream_bytes_ = 0;
  Http2Exchange* unfinished_head_ = nullptr;
  std::size_t unfinished_size_ = 0;  ///< Bytes read since it began.
  net::Millis reset_debt_until_{};
  int wide_windows_ = 0;
  bool congested_ = false;
  bool closing_ = false;
  bool dropped_ = false;
};

}  // namespace penstock::http
