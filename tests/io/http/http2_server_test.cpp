#include <gmock/gmock.h>
#include <nghttp2/nghttp2.h>

#include <map>

#include "base/log/peer_problems.hpp"
#include "served.hpp"

namespace penstock::http {
namespace {

/// nghttp2's client, driven by hand.
class Http2Client final : net::StreamObserver {
 public:
  struct Response {
    Headers fields;  ///< Of every head and the trailers, in turn.
    std::string body;
    std::optional<std::uint32_t> closed_with;
    std::string_view to_send;
  };

  explicit Http2Client(Served& served)
      : stream_{net::Stream::connect(served.loop, {"127.0.0.1", served.port.endpoint().port}, *this)} {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks,
        [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
           const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* self) {
          answer(self, frame->hd.stream_id).fields.add(text(name, name_size), text(value, value_size));
          return 0;
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, [](nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* bytes,
                      std::size_t size, void* self) {
          answer(self, id).body += text(bytes, size);
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        callbacks, [](nghttp2_session*, std::int32_t id, std::uint32_t code, void* self) {
          answer(self, id).closed_with = code;
          return 0;
        });
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    nghttp2_option_set_max_send_header_block_length(options, 1 << 20);
    nghttp2_session_client_new2(&session_, callbacks, this, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session_, 0, nullptr, 0);
  }
  ~Http2Client() override { nghttp2_session_del(session_); }

  /// `body` must outlast the stream.
  Response& request(std::string_view path, const Headers& extra = {}, std::string_view body = {}) {
    Headers all{{":method", "POST"}, {":scheme", "http"}, {":authority", "a"}, {":path", path}};
    all.append(extra);
    std::vector<nghttp2_nv> fields;
    for (const auto [name, value] : all)
      fields.push_back({bytes(name), bytes(value), name.size(), value.size(), 0});
    const nghttp2_data_provider provider{
        .read_callback = [](nghttp2_session*, std::int32_t id, std::uint8_t* frame, std::size_t room,
                            std::uint32_t* flags, nghttp2_data_source*, void* self) {
          std::string_view& left = answer(self, id).to_send;
          const std::size_t count = left.copy(reinterpret_cast<char*>(frame), room);
          left.remove_prefix(count);
          if (left.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
          return static_cast<ssize_t>(count);
        }};
    latest_ = nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(),
                                     body.empty() ? nullptr : &provider, nullptr);
    answers_[latest_].to_send = body;
    send();
    return answers_[latest_];
  }

  void reset_latest() {
    nghttp2_submit_rst_stream(session_, 0, latest_, NGHTTP2_CANCEL);
    send();
  }

  void stop_reading() { stream_.pause(); }

  bool closed = false;

 private:
  static Response& answer(void* self, std::int32_t id) {
    return static_cast<Http2Client*>(self)->answers_[id];
  }
  static std::string_view text(const std::uint8_t* data, std::size_t size) {
    return {reinterpret_cast<const char*>(data), size};
  }
  static std::uint8_t* bytes(std::string_view data) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(data.data()));
  }

  std::size_t on_data(std::string_view data) override {
    nghttp2_session_mem_recv(session_, bytes(data), data.size());
    send();
    return data.size();
  }
  void on_close(const net::CloseReason& /*closure*/) override { closed = true; }

  void send() {
    const std::uint8_t* frame = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &frame)) > 0;)
      stream_.write(text(frame, size));
  }

  nghttp2_session* session_ = nullptr;
  std::map<std::int32_t, Response> answers_;
  std::int32_t latest_ = 0;
  net::Stream stream_;
};

struct Http2Server : testing::Test {
  Http2Client::Response finished(const Http2Client::Response& answer) {
    served.until([&] { return answer.closed_with.has_value(); });
    return answer;
  }

  Served served;
  Http2Client caller{served};
};

TEST_F(Http2Server, AHeldStreamBlocksNoOther) {
  const std::string upload(3 << 20, 'u');
  const auto& slow =
      caller.request("/hold", {{"cookie", "a=1"}, {"te", "trailers"}, {"cookie", "b=2"}}, upload);
  Held& held = served.await_held();
  EXPECT_EQ(held.request.headers.wire(), "cookie: a=1; b=2\r\n");
  EXPECT_EQ(finished(caller.request("/echo", {}, "hello")).body, "hello");
  EXPECT_EQ(upload.size() - slow.to_send.size(), 65'535);

  held.exchange.read_body();
  served.until([&] { return held.trailers.has_value(); });
  EXPECT_TRUE(held.body == upload);
}

TEST_F(Http2Server, StreamsWithBackPressureAndTrailers) {
  const auto& answer = caller.request("/hold");
  Held& held = served.await_held();
  held.exchange.send_interim_response({103});
  held.exchange.begin({200, {{"Date", "now"}}});
  EXPECT_FALSE(held.exchange.write(std::string(1 << 20, 'x')));
  served.until([&] { return held.drained; });
  held.exchange.end({{"Grpc-Status", "0"}});
  EXPECT_EQ(finished(answer).fields.wire(),
            ":status: 103\r\n:status: 200\r\ndate: now\r\ngrpc-status: 0\r\n");
  EXPECT_EQ(answer.body.size(), 1 << 20);
  EXPECT_EQ(answer.closed_with, NGHTTP2_NO_ERROR);
}

TEST_F(Http2Server, AnAbortedAnswerIsResetAfterItsBytes) {
  const auto& answer = caller.request("/hold");
  Exchange& exchange = served.await_held().exchange;
  exchange.begin({});
  exchange.write("part");
  exchange.abort();
  EXPECT_EQ(finished(answer).closed_with, NGHTTP2_INTERNAL_ERROR);
  EXPECT_EQ(answer.body, "part");
}

TEST_F(Http2Server, AnUnwantedBodyIsDiscarded) {
  const std::string upload(1 << 20, 'u');
  EXPECT_EQ(finished(caller.request("/a", {}, upload)).body, "</a>");
}

TEST_F(Http2Server, AResetCancelsOnlyItsExchange) {
  caller.request("/hold");
  const Held& held = served.await_held();
  caller.reset_latest();
  served.until([&] { return held.cancelled; });
  EXPECT_EQ(finished(caller.request("/a")).body, "</a>");
}

TEST_F(Http2Server, AFloodOfResetsEndsTheConnection) {
  for (int i = 0; i < 5000; ++i) {
    caller.request("/hold");
    caller.reset_latest();
  }
  served.until([&] { return caller.closed; });
  EXPECT_LT(served.handled, 100);
}

TEST_F(Http2Server, AnUnreadAnswerDoesNotKeepItsRequestsHead) {
  caller.request("/hold", {{"a", std::string(60'000, 'x')}});
  Exchange& exchange = served.await_held().exchange;
  caller.stop_reading();
  exchange.respond(429, {}, std::string(100'000, 'x'));  // More than the window, so the stream stays open.
  served.until([&] { return exchange.request().headers.empty(); });
}

TEST(Http2Congestion, ABodysTimeOutPassesHarmlesslyWhileItsResetCannotBeSent) {
  Served served{{.body_timeout = net::Millis{1}}};
  Http2Client caller{served};
  const std::string upload(1 << 20, 'u');
  caller.request("/hold");
  Exchange& chatty = served.await_held().exchange;
  caller.request("/hold", {}, upload);
  Exchange& aborted = served.await_held(2).exchange;
  caller.stop_reading();
  const ResponseHead hint{103, {{"link", std::string(60'000, '~')}}};
  for (int i = 0; i < 400; ++i) chatty.send_interim_response(hint);
  served.until([turns = 0]() mutable { return ++turns > 2; });
  aborted.read_body();
  aborted.abort();

  Http2Client slow{served};
  slow.request("/hold", {}, upload);
  slow.stop_reading();
  Held& timed = served.await_held(3);
  timed.exchange.read_body();
  served.until([&] { return timed.cancelled; });
  EXPECT_FALSE(served.held.front().cancelled);
}

TEST_F(Http2Server, BoundsStreamsInFlight) {
  finished(caller.request("/settings-are-known"));
  for (int i = 0; i < 200; ++i) caller.request("/hold");
  served.await_held(128);
  wire::run_until_steady(served.loop, [&] { return served.held.size(); });
  EXPECT_EQ(served.held.size(), 128);
}

TEST(Http2Memory, ACrowdedProcessRefusesOnlyThoseAboveTheUsualShare) {
  Served served{{.stream_memory = 1 << 20}};
  Http2Client greedy{served};
  const Headers large{{"a", std::string(60'000, 'x')}};
  for (int i = 0; i < 16; ++i) greedy.request("/hold", large);
  served.await_held(16);

  const auto status_of = [&](const Http2Client::Response& answer) {
    wire::run_until(served.loop, [&] { return answer.closed_with.has_value(); });
    return answer.fields.find(":status");
  };
  const auto reported = log::total(log::PeerProblem::http_bound);
  EXPECT_EQ(status_of(greedy.request("/", large)), "503");
  EXPECT_EQ(log::total(log::PeerProblem::http_bound) - reported, 1U);
  Http2Client modest{served};
  EXPECT_EQ(status_of(modest.request("/", large)), "200");

  Held& held = served.await_held(16);
  held.exchange.respond(200, {}, "done");
  wire::run_until_steady(served.loop, [&] { return served.handled; });
  EXPECT_EQ(status_of(greedy.request("/", large)), "200");
}

TEST(Http2Memory, ABodyThatHasBeenReadTakesNoMoreRoom) {
  Served served{{.stream_memory = 1 << 20}};
  const std::string body(100'000, 'x');
  Http2Client caller{served};
  for (std::size_t count = 1; count <= 32; ++count) {
    caller.request("/hold", {}, body);
    Held& held = served.await_held(count);
    held.exchange.read_body();
    served.until([&] { return held.trailers.has_value(); });
  }
  EXPECT_EQ(served.handled, 32);
}

TEST_F(Http2Server, RefusesALargeHeadAndAnotherHost) {
  const std::string large(40'000, 'x');
  EXPECT_EQ(finished(caller.request("/", {{"a", large}, {"b", large}})).fields.find(":status"), "431");
  EXPECT_EQ(finished(caller.request("/", {{"host", "b"}})).fields.find(":status"), "400");
  EXPECT_EQ(served.handled, 0);
}

TEST_F(Http2Server, DrainingFinishesWhatIsInFlight) {
  const auto& answer = caller.request("/hold");
  Held& held = served.await_held();
  served.server->drain([&] { served.server.reset(); });
  wire::run_until_steady(served.loop, [&] { return served.port.connections(); });
  ASSERT_TRUE(served.server);
  held.exchange.respond(200, {}, "done");
  EXPECT_EQ(finished(answer).body, "done");
  served.until([&] { return !served.server && caller.closed; });
}

TEST_F(Http2Server, AnExceptionEndsOneStreamAndTheOthersGoOn) {
  const auto& bystander = caller.request("/hold");
  Held& waiting = served.await_held();

  EXPECT_EQ(finished(caller.request("/hold-and-throw")).fields.find(":status"), "500");
  EXPECT_TRUE(served.held.back().cancelled);

  for (const std::string_view body : {"throws in on_body", ""}) {
    const auto& response = caller.request("/hold", {}, body);
    Held& held = served.await_held(served.held.size() + 1);
    held.throws = true;
    held.exchange.read_body();
    EXPECT_EQ(finished(response).fields.find(":status"), "500");
    EXPECT_TRUE(held.cancelled);
  }

  const auto& streamed = caller.request("/hold");
  Held& held = served.await_held(served.held.size() + 1);
  held.throws = true;
  held.exchange.begin({});
  ASSERT_FALSE(held.exchange.write(std::string(100'000, 'x')));
  EXPECT_EQ(finished(streamed).closed_with, NGHTTP2_INTERNAL_ERROR);
  EXPECT_TRUE(held.cancelled);

  waiting.exchange.respond(200, {}, "unharmed");
  EXPECT_EQ(finished(bystander).body, "unharmed");
}

}  // namespace
}  // namespace penstock::http
