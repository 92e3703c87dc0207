#include <gmock/gmock.h>
#include <zlib.h>

#include <map>

#include "llm/errors.hpp"
#include "llm/inflater.hpp"
#include "llm/quota_headers.hpp"
#include "llm/redactor.hpp"

namespace penstock::llm {
namespace {

using namespace std::chrono_literals;
using HeaderMap = std::map<std::string, std::string>;

constexpr core::Micros new_year_2026 = 1'767'225'600s;

QuotaHeaders read_headers(const std::vector<std::pair<std::string, std::string>>& headers) {
  QuotaHeaders quotas;
  for (const auto& [name, value] : headers) quotas.read(name, value, new_year_2026);
  return quotas;
}

HeaderSink into(HeaderMap& headers) {
  return [&](std::string_view name, std::string_view value) { headers.emplace(name, value); };
}

std::string deflated(const std::string& text) {
  std::string packed(compressBound(text.size()), '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(text.data()),
           text.size());
  return packed.substr(0, size);
}

TEST(QuotaHeaders, ReadsBothDialects) {
  const auto quotas =
      read_headers({{"X-RateLimit-Limit-Requests", "60"},
                    {"x-ratelimit-remaining-requests", "-1"},
                    {"x-ratelimit-reset-requests", "6m0.5s"},
                    {"x-ratelimit-reset-tokens", "12"},
                    {"anthropic-ratelimit-output-tokens-remaining", "8000"},
                    {"anthropic-ratelimit-output-tokens-reset", "2026-01-01T01:00:02.5+01:00"}});
  EXPECT_EQ(quotas[QuotaKind::requests].limit, 60);
  EXPECT_EQ(quotas[QuotaKind::requests].remaining, std::nullopt);
  EXPECT_EQ(quotas[QuotaKind::requests].reset_after, 360'500ms);
  EXPECT_EQ(quotas[QuotaKind::tokens].reset_after, 12s);
  EXPECT_EQ(quotas[QuotaKind::output_tokens].remaining, 8000);
  EXPECT_EQ(quotas[QuotaKind::output_tokens].reset_after, 2500ms);
}

TEST(QuotaHeaders, ReadsEveryFormOfRetryAfter) {
  const auto wait = [](const char* value) { return read_headers({{"Retry-After", value}}).retry_after; };
  EXPECT_EQ(wait("33"), 33s);
  EXPECT_EQ(wait("0.25"), 250ms);
  EXPECT_EQ(wait("Thu, 01 Jan 2026 00:00:09 GMT"), 9s);
  EXPECT_EQ(wait("Thursday, 01-Jan-26 00:00:09 GMT"), 9s);
  EXPECT_EQ(wait("Thu Jan  1 00:00:09 2026"), 9s);
  EXPECT_EQ(wait("Wed, 21 Oct 2015 07:28:00 GMT"), 0s);
  EXPECT_EQ(wait("1e99"), std::chrono::days{366});
  for (const char* nonsense : {"soon", "-1", "nan", "", "Sun, 21 Nov 2044809 04:03:07 GMT"})
    EXPECT_EQ(wait(nonsense), std::nullopt) << nonsense;
}

TEST(QuotaHeaders, MillisecondsWinInEitherOrder) {
  EXPECT_EQ(read_headers({{"retry-after-ms", "1.5"}, {"retry-after", "1"}}).retry_after, 1500us);
  EXPECT_EQ(read_headers({{"retry-after", "1"}, {"retry-after-ms", "1.5"}}).retry_after, 1500us);
  EXPECT_EQ(read_headers({{"retry-after", "1"}, {"retry-after-ms", "x"}}).retry_after, 1s);
}

TEST(QuotaHeaders, WritesEachProvidersForm) {
  HeaderMap headers;
  write_quota(Api::openai, QuotaKind::tokens, {100, 7, 1'200'001us}, new_year_2026, into(headers));
  write_quota(Api::anthropic, QuotaKind::input_tokens, {.reset_after = 1200ms}, new_year_2026, into(headers));
  write_quota(Api::anthropic, QuotaKind::requests, {.reset_after = core::never}, new_year_2026,
              into(headers));
  EXPECT_EQ(headers, (HeaderMap{{"x-ratelimit-limit-tokens", "100"},
                                {"x-ratelimit-remaining-tokens", "7"},
                                {"x-ratelimit-reset-tokens", "1.201s"},
                                {"anthropic-ratelimit-input-tokens-reset", "2026-01-01T00:00:02Z"}}));
}

TEST(QuotaHeaders, AWaitOverAMinuteSaysNotToRetry) {
  const auto advice = [](core::Micros wait) {
    HeaderMap headers;
    write_retry_advice(wait, into(headers));
    return headers;
  };
  EXPECT_EQ(advice(60s), (HeaderMap{{"x-should-retry", "true"}, {"retry-after-ms", "60000"}}));
  EXPECT_EQ(advice(60s + 1us), (HeaderMap{{"x-should-retry", "false"}, {"retry-after-ms", "60001"}}));
  EXPECT_EQ(advice(core::never), (HeaderMap{{"x-should-retry", "false"}}));
}

TEST(ProviderErrors, SayWhetherWaitingHelps) {
  EXPECT_EQ(read_error(429, "<html>").kind, ErrorKind::rate_limited);
  EXPECT_EQ(read_error(429, R"({"error":{"code":"insufficient_quota","param":null}})").kind,
            ErrorKind::out_of_credit);
  EXPECT_EQ(read_error(429, R"({"error":{"message":"Request too large for m"}})").kind, ErrorKind::too_large);
  EXPECT_EQ(read_error(200, R"({"error":{"type":"overloaded_error"},"type":"error"})").kind,
            ErrorKind::transient);
  EXPECT_EQ(read_error(503, "").kind, ErrorKind::transient);
  EXPECT_EQ(read_error(401, R"({"error":"no key"})").kind, ErrorKind::rejected);
}

TEST(ProviderErrors, AreWrittenInTheProvidersShape) {
  EXPECT_EQ(
      error_body(Api::openai, 401, "invalid_api_key", "a \"b\""),
      R"({"error":{"message":"a \"b\"","type":"invalid_request_error","param":null,"code":"invalid_api_key"}})");
  EXPECT_EQ(error_body(Api::anthropic, 429, "", "wait"),
            R"({"type":"error","error":{"type":"rate_limit_error","message":"wait"},"request_id":null})");
}

TEST(Redactor, HidesASecretHoweverTheTextIsCut) {
  const std::string text = "s sk-sk-123 and sk-123sk-123, sk-1";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    Redactor redactor{"sk-123"};
    std::string shown;
    for (std::size_t at = 0; at < text.size(); at += size)
      shown += redactor.redact(std::string_view{text}.substr(at, size), false);
    shown += redactor.redact({}, true);
    EXPECT_EQ(shown, "s sk-****** and ************, sk-1") << size;
  }
}

TEST(Inflater, DecodesAByteAtATime) {
  const std::string text(100'000, 'x');
  Inflater inflater;
  std::string out;
  auto result = Inflater::Result::more;
  for (const char byte : deflated(text)) result = inflater.inflate({&byte, 1}, out, text.size());
  EXPECT_EQ(result, Inflater::Result::done);
  EXPECT_EQ(out, text);
}

TEST(Inflater, StopsAtItsLimitOrAtGarbage) {
  std::string out;
  EXPECT_EQ(Inflater{}.inflate(deflated(std::string(1'000'000, 'x')), out, 1000),
            Inflater::Result::too_large);
  EXPECT_LT(out.size(), 20'000U);
  EXPECT_EQ(Inflater{}.inflate("not zlib", out, 1'000'000), Inflater::Result::corrupt);
}

}  // namespace
}  // namespace penstock::llm
