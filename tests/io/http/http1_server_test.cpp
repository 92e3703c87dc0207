#include <gmock/gmock.h>

#include "base/check/contain.hpp"
#include "base/log/peer_problems.hpp"
#include "served.hpp"

namespace penstock::http {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string head_of(const std::string& line, const std::string& fields = "") {
  return line + " HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n";
}

const std::string last_request = head_of("GET /last", "Connection: close\r\n");
const std::string chunked = "Transfer-Encoding: chunked\r\n";

/// A server with one raw caller.
struct Connected {
  explicit Connected(const std::string& bytes, const ServerOptions& options = {}) : served{options} {
    caller.stream.write(bytes);
  }

  const std::string& until_closed() {
    served.until([&] { return caller.close_reason.has_value(); });
    return caller.received;
  }
  const std::string& until_seen(std::string_view text) {
    served.until([&] { return caller.has(text); });
    return caller.received;
  }

  Served served;
  wire::Peer caller{served.loop, served.port};
};

TEST(Http1Server, AnswersPipelinedRequestsInOrder) {
  Connected test{head_of("GET /one") + head_of("GET /hold") +
                 head_of("POST /three", "Content-Length: 2\r\n") + "hi\r\n" + last_request};
  Held& held = test.served.await_held();
  EXPECT_EQ(test.served.handled, 2);
  held.exchange.respond(429, {}, "<two>");
  EXPECT_THAT(test.until_closed(),
              ContainsRegex("</one>HTTP/1.1 429 Too Many Requests.*<two>.*</three>.*</last>$"));
}

TEST(Http1Server, ReadsTheSameRequestsCutAtEveryByte) {
  const std::string bytes = head_of("POST /echo", chunked) +
                            "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 3\r\n\r\n\r\n" +
                            head_of("POST /echo", chunked) + "0\r\n\r\n" + last_request;
  Connected test{""};
  for (const char byte : bytes) {
    test.caller.stream.write({&byte, 1});
    test.served.until([turns = 0]() mutable { return ++turns > 1; });
  }
  EXPECT_THAT(test.until_closed(), ContainsRegex("\r\n\r\nabcHTTP.*Content-Length: 0\r\n\r\nHTTP.*</last>$"));
}

TEST(Http1Server, AmbiguousFramingIs400AndReachesNoHandler) {
  for (const std::string& bytes : {
           head_of("POST /", "Content-Length: 3\r\n" + chunked),
           head_of("POST /", chunked + "Content-Length: 3\r\n"),
           head_of("POST /", "Content-Length: 3\r\nContent-Length: 4\r\n"),
           head_of("POST /", "Content-Length: 3, 4\r\n"),
           head_of("POST /", "Content-Length: +3\r\n"),
           head_of("POST /", "Content-Length: 99999999999999999999\r\n"),
           head_of("POST /", "Content-Length : 3\r\n"),
           head_of("POST /", "Transfer-Encoding: gzip, chunked\r\n"),
           head_of("POST /", "Transfer-Encoding: identity\r\nContent-Length: 3\r\n"),
           head_of("POST /", chunked + chunked),
           head_of("GET /", "Host: b\r\n"),
           head_of("GET /", "A: b\nC: d\r\n"),
           head_of("GET /", "A: b\0c\r\n"s),
           "POST / HTTP/1.0\r\n" + chunked + "\r\n",
           "GET / HTTP/1.1\r\n\r\n"s,
           "GET / HTTP/1.1\nHost: a\n\n"s,
           "\x16\x03\x01\x02"s,
       }) {
    Connected test{bytes + last_request};
    EXPECT_THAT(test.until_closed(), AllOf(StartsWith("HTTP/1.1 400"), HasSubstr("\"detail\""))) << bytes;
    EXPECT_EQ(test.served.handled, 0) << bytes;
  }
}

TEST(Http1Server, AnUnsoundTargetOrHostReachesNoHandler) {
  for (const char* start :
       {"GET login HTTP/1.1\r\nHost: a", "GET /a#b HTTP/1.1\r\nHost: a", "GET * HTTP/1.1\r\nHost: a",
        "GET / HTTP/1.1\r\nHost: a@b", "GET / HTTP/1.1\r\nHost: a/b", "CONNECT a:1 HTTP/1.1\r\nHost: a"}) {
    Connected test{start + "\r\nConnection: close\r\n\r\n"s};
    EXPECT_THAT(test.until_closed(), StartsWith("HTTP/1.1 40")) << start;
    EXPECT_EQ(test.served.handled, 0) << start;
  }
}

TEST(Http1Server, ABadChunkCancelsTheExchange) {
  for (const std::string& body :
       {"zz\r\n"s, "1\r\nabc\r\n"s, "1;a=\"\n\"\r\n"s, "1;" + std::string(70'000, 'x')}) {
    Connected test{head_of("POST /hold", chunked) + body};
    Held& held = test.served.await_held();
    held.exchange.read_body();
    EXPECT_THAT(test.until_closed(), StartsWith("HTTP/1.1 400"));
    EXPECT_TRUE(held.cancelled);
  }
}

TEST(Http1Server, AHeadMayBe64KilobytesAndNoMore) {
  const auto of_size = [](std::size_t size) {
    const auto with = [](const std::string& pad) {
      return head_of("GET /", "Connection: close\r\nA: " + pad + "\r\n");
    };
    return with(std::string(size - with("").size(), 'x'));
  };
  EXPECT_THAT(Connected{of_size(65'536)}.until_closed(), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Connected{of_size(65'537)}.until_closed(), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Connected{of_size(3'000'000)}.until_closed(), StartsWith("HTTP/1.1 431"));
}

TEST(Http1Server, HandsOnOnlyEndToEndFields) {
  Connected test{
      head_of("GET http://other:81/hold?q", "Connection: X-Hop\r\nx-hop: 1\r\nTE: trailers\r\nKeep: 1\r\n")};
  const RequestHead& request = test.served.await_held().request;
  EXPECT_EQ(request.headers.wire(), "Keep: 1\r\n");
  EXPECT_EQ(request.authority, "other:81");
  EXPECT_EQ(request.target, "/hold?q");
}

TEST(Http1Server, HeadGetsTheLengthAndNoBody) {
  EXPECT_THAT(Connected{head_of("HEAD /abc") + last_request}.until_closed(),
              HasSubstr("Content-Length: 6\r\n\r\nHTTP/1.1"));
}

TEST(Http1Server, AsksForAnExpectedBodyOnlyIfItIsWanted) {
  const std::string expect = "Expect: 100-continue\r\nContent-Length: 2\r\n";
  Connected wanted{head_of("POST /echo", expect)};
  EXPECT_EQ(wanted.until_seen("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  wanted.caller.stream.write("hi");
  wanted.until_seen("\r\n\r\nhi");
  EXPECT_THAT(Connected{head_of("POST /", expect)}.until_closed(), StartsWith("HTTP/1.1 200"));
}

TEST(Http1Server, ABodyPastItsLimitIs413) {
  const std::string body(101, 'x');
  for (const std::string& bytes : {head_of("POST /echo", "Content-Length: 101\r\n") + body,
                                   head_of("POST /echo", chunked) + "65\r\n" + body + "\r\n0\r\n\r\n"}) {
    EXPECT_THAT(Connected{bytes + last_request}.until_closed(),
                AllOf(StartsWith("HTTP/1.1 413"), EndsWith("</last>")));
  }
}

TEST(Http1Server, StreamsInChunksOrForHttp10UntilTheClose) {
  const auto answer_to = [](const std::string& bytes) {
    Connected test{bytes};
    Exchange& exchange = test.served.await_held().exchange;
    exchange.send_interim_response({103, {{"Link", "</a>"}}});
    exchange.begin({200, {{"Date", "now"}}});
    exchange.write("0123456789");
    exchange.write("");
    exchange.end({{"Sum", "45"}});
    return test.until_closed();
  };
  EXPECT_THAT(answer_to(head_of("GET /hold", "Connection: close\r\n")),
              AllOf(StartsWith("HTTP/1.1 103"), EndsWith("\r\n\r\na\r\n0123456789\r\n0\r\nSum: 45\r\n\r\n")));
  EXPECT_EQ(answer_to("GET /hold HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"),
            "HTTP/1.1 200 OK\r\nDate: now\r\nConnection: close\r\n\r\n0123456789");
}

TEST(Http1Server, AnAbortedAnswerCannotPassForWhole) {
  Connected test{head_of("GET /hold")};
  Exchange& exchange = test.served.await_held().exchange;
  exchange.begin({});
  exchange.write("part");
  exchange.abort();
  EXPECT_THAT(test.until_closed(), EndsWith("4\r\npart\r\n"));
}

TEST(Http1Server, NoticesACallerThatHangsUpWhileHeld) {
  for (const std::string& bytes :
       {head_of("GET /hold"), head_of("POST /hold", "Content-Length: 9\r\n") + "unread"}) {
    Connected test{bytes};
    const Held& held = test.served.await_held();
    test.caller.stream.close();
    test.served.until([&] { return held.cancelled; });
  }
}

TEST(Http1Server, RefusesAndCountsALargeHeadThatHasNoRoom) {
  MemoryShare<UnfinishedHead> others;
  ASSERT_TRUE(others.hold(UnfinishedHead::allowance));
  const auto reported = log::total(log::PeerProblem::http_bound);
  EXPECT_THAT(Connected("GET / HTTP/1.1\r\nA: " + std::string(UnfinishedHead::usual, 'a')).until_closed(),
              StartsWith("HTTP/1.1 503"));
  EXPECT_EQ(log::total(log::PeerProblem::http_bound) - reported, 1U);
}

TEST(Http1Server, ShedsSlowCallers) {
  const ServerOptions hasty{.head_timeout = 200ms, .idle_timeout = 50ms, .body_timeout = 50ms};
  const auto reported = log::total(log::PeerProblem::http_bound);
  EXPECT_EQ(Connected("", hasty).until_closed(), "");
  EXPECT_THAT(Connected("GET / HT", hasty).until_closed(), StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(Connected(head_of("POST /echo", "Content-Length: 9\r\n"), hasty).until_closed(),
              StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(Connected(head_of("GET /"), hasty).until_closed(), EndsWith("</>"));
  EXPECT_EQ(log::total(log::PeerProblem::http_bound) - reported, 2U) << "an idle connection is not counted";
}

TEST(Http1Server, StopsReadingFromACallerThatDoesNotRead) {
  const std::string request = head_of("GET /" + std::string(30'000, 'x'));
  Connected test{""};
  test.caller.stream.pause();
  for (int i = 0; i < 1000; ++i) test.caller.stream.write(request);
  test.served.until([&] { return test.served.handled > 0; });
  wire::run_until_steady(test.served.loop, [&] { return test.served.handled; });
  EXPECT_LT(test.served.handled, 500);
  test.caller.stream.resume();
  test.served.until([&] { return test.served.handled == 1000; });
}

TEST(Http1Server, DrainingFinishesWhatIsInFlight) {
  Connected test{head_of("GET /hold")};
  wire::Peer idle{test.served.loop, test.served.port};
  idle.stream.write(head_of("GET /"));
  Held& held = test.served.await_held();
  test.served.until([&] { return idle.has("</>"); });
  test.served.server->drain([&] { test.served.server.reset(); });
  test.served.until([&] { return idle.close_reason.has_value(); });
  ASSERT_TRUE(test.served.server);
  held.exchange.respond(200, {}, "done");
  EXPECT_THAT(test.until_closed(), EndsWith("Connection: close\r\n\r\ndone"));
  test.served.until([&] { return !test.served.server; });
}

TEST(Http1Server, AHandlerThatThrowsCostsOneRequest) {
  EXPECT_THAT(Connected{head_of("GET /throw") + last_request}.until_closed(),
              AllOf(StartsWith("HTTP/1.1 500"), Not(HasSubstr("as asked")), EndsWith("</last>")));
}

TEST(Http1Server, AnObserverIsCancelledWhenItsHandlerThrows) {
  Connected test{head_of("GET /hold-and-throw") + last_request};
  EXPECT_THAT(test.until_closed(), AllOf(StartsWith("HTTP/1.1 500"), EndsWith("</last>")));
  EXPECT_TRUE(test.served.held.front().cancelled);
}

TEST(Http1Server, AnObserverThatThrowsOnTheBodyOrItsEndCostsOneRequest) {
  for (const std::string& request :
       {head_of("POST /hold", "Content-Length: 2\r\n") + "hi", head_of("GET /hold")}) {
    Connected test{request + last_request};
    Held& held = test.served.await_held();
    held.throws = true;
    held.exchange.read_body();
    EXPECT_THAT(test.until_closed(), AllOf(StartsWith("HTTP/1.1 500"), EndsWith("</last>")));
    EXPECT_TRUE(held.cancelled);
  }
}

TEST(Http1Server, AnObserverThatAnExceptionDestroysFailsItsRequest) {
  Connected test{head_of("POST /throw-with-body", chunked) + "2\r\nhi\r\n0\r\n\r\n" + last_request};
  EXPECT_THAT(test.until_closed(), AllOf(StartsWith("HTTP/1.1 500"), EndsWith("</last>")));
}

TEST(Http1Server, AnExceptionAfterTheResponseHasBegunAbortsIt) {
  Connected test{head_of("GET /hold")};
  Held& held = test.served.await_held();
  held.throws = true;
  held.exchange.begin({});
  while (held.exchange.write(std::string(1000, 'x'))) {
  }
  EXPECT_THAT(test.until_closed(), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("x\r\n")));
  EXPECT_TRUE(held.drained);
  EXPECT_TRUE(held.cancelled);
}

TEST(Http1Server, AnObserverMayThrowWhenItsClientLeaves) {
  Connected test{head_of("GET /hold")};
  Held& held = test.served.await_held();
  held.throws = true;
  const std::uint64_t before = check::exceptions();
  test.caller.stream.close();
  test.served.until([&] { return held.cancelled; });
  EXPECT_EQ(check::exceptions() - before, 2);  // From `is_waiting` and `on_cancel`.
}

TEST(Http1ServerDeathTest, CallsOutOfOrderAreCaught) {
  Connected test{head_of("GET /hold")};
  Exchange& exchange = test.served.await_held().exchange;
  EXPECT_DEATH(exchange.write("early"), "begins before it is written");
  exchange.begin({});
  EXPECT_DEATH(exchange.respond(200, {}, ""), "begins at most once");
}

}  // namespace
}  // namespace penstock::http
