#include <gmock/gmock.h>

#include <deque>

#include "llm/errors.hpp"
#include "tenant.hpp"

namespace penstock::test {
namespace {

using namespace std::chrono_literals;
using engine::Basis;
using llm::Endpoint;
using testing::HasSubstr;
using testing::Optional;

class Booking : public testing::Test {
 protected:
  Booking() {
    tenant.prices.add(
        {.pattern = "m",
         .prices = {dollars("2"), dollars("10"), dollars("0.2"), dollars("2.5"), dollars("4")},
         .max_input = 1'000'000,
         .max_output = 128'000,
         .tiers = {{"priority", {20'000}}, {"flex", {5000}}, {"fast", {60'000}}, {"us", {11'000}}},
         .tools = {{"web_search", dollars("0.01")}, {"advisor", {}}}});
    tenant.prices.add({.pattern = "dear", .prices = {dollars("10"), dollars("50")}});
  }

  /// A call to `m`. Its likely cost is $0.00456: 1,000 tokens in and 256 out.
  Tenant::Call& call(const std::string& fields = "", Endpoint endpoint = Endpoint::chat) {
    const std::string body = R"({"model":"m","instructions":")" + std::string(4000, 'a') + '"' + fields + "}";
    return calls_.emplace_back(tenant, llm::read_request({endpoint}, body));
  }
  Tenant::Call& message(const std::string& fields = "") {
    return call(R"(,"max_tokens":32000)" + fields, Endpoint::messages);
  }

  static std::string event(const std::string& json) { return "data: " + json + "\n\n"; }

  /// $0.025 in the standard tier.
  const std::string usage = R"("usage":{"input_tokens":10000,"output_tokens":500)";
  const std::string image =
      R"(,"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:,AAAA"}}]}])";
  Tenant tenant{"25/month"};

 private:
  std::deque<Tenant::Call> calls_;
};

auto booked(std::string_view usd, Basis basis = Basis::reported) {
  return testing::AllOf(testing::Field(&engine::Usage::usd, dollars(usd)),
                        testing::Field(&engine::Usage::basis, basis));
}

TEST_F(Booking, AnErrorInsideAStreamCostsWhatWasReportedInEveryMode) {
  const std::string overloaded =
      event(R"({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})");
  const std::string start =
      event(R"({"type":"message_start","message":{"usage":{"input_tokens":1000,"output_tokens":1}}})");
  const std::string text =
      event(R"({"type":"content_block_delta","delta":{"text":"thirty-six bytes make up nine tokens"}})");
  for (const auto hold : {engine::Hold::automatic, engine::Hold::ceiling, engine::Hold::estimate}) {
    tenant.limit.set_hold(hold);
    const core::Money before = tenant.used();
    for (const std::string& error :
         {overloaded, event(R"({"type":"response.failed","response":{"error":{},"usage":null}})"),
          event(R"({"type":"error","code":"server_error"})"), event(R"({"error":{"code":502}})")}) {
      EXPECT_THAT(message(image + R"(,"stream":true)").respond(error), booked("0")) << error;
    }
    EXPECT_THAT(message(R"(,"stream":true)").respond(start + overloaded), booked("0.00201"));
    const auto& cut = message(R"(,"stream":true)").respond(start + text + overloaded);
    EXPECT_THAT(cut, booked("0.0021", Basis::estimated));
    EXPECT_FALSE(cut.releasable);
    EXPECT_EQ(tenant.used() - before, dollars("0.00411"));
  }
}

TEST_F(Booking, AnErrorStatusCostsOnlyTheUsageThatItReports) {
  EXPECT_THAT(call().respond("<html>" + std::string(4000, 'x'), 502), booked("0"));
  EXPECT_THAT(call().respond(R"({"error":{"message":"x"},)" + usage + "}}", 400), booked("0.025"));
}

TEST_F(Booking, CallsWithAnUnknownFateCostLittleAndCanBeReleased) {
  for (int i = 0; i < 95; ++i) {
    Tenant::Call& lost = call();
    lost.meter.settle(1s);
    EXPECT_THAT(lost.meter.usage(), booked("0.00456", Basis::estimated));
    EXPECT_TRUE(lost.meter.usage().releasable);
  }
  EXPECT_LT(tenant.used(), dollars("1"));
}

TEST_F(Booking, AnUnknownFateCostsTheLargestOfItsThreeEstimates) {
  const auto lost_after = [](Tenant::Call& lost, core::Micros open_for) {
    lost.meter.settle(open_for);
    return lost.meter.usage().output_tokens;
  };
  EXPECT_EQ(lost_after(call(), 600s), 30'000);
  EXPECT_EQ(lost_after(call(R"(,"max_tokens":2000)"), 600s), 2000);
  EXPECT_EQ(lost_after(call(R"(,"stream":true)"), 600s), 256);
  Tenant::Call& stream = call(R"(,"stream":true)");
  stream.meter.on_response_head(200, true);
  stream.meter.read(event(R"({"choices":[{"delta":{"content":")" + std::string(4000, 'b') + R"("}}]})"),
                    false);
  EXPECT_EQ(lost_after(stream, 600s), 1000);
}

TEST_F(Booking, ReasoningSentBackInlineIsHeldByItsSize) {
  const Tenant::Call& second =
      call(R"(,"input":[{"type":"reasoning","id":"r","encrypted_content":"AAAA"}])", Endpoint::responses);
  EXPECT_TRUE(second.admitted());
  EXPECT_LT(second.held(), dollars("1.30"));
}

TEST_F(Booking, InputIsHeldAtTheDearestPriceThatTheRequestCanIncur) {
  const auto price_held = [&](const std::string& fields) {
    const Tenant::Call& made = message(fields);
    return (made.held() - dollars("0.32")).count() / made.request.input_bound.value();
  };
  EXPECT_EQ(price_held(""), 2000);
  EXPECT_EQ(price_held(R"(,"cache_control":{"type":"ephemeral"})"), 2500);
  EXPECT_EQ(price_held(R"(,"cache_control":{"type":"ephemeral","ttl":"1h"})"), 4000);
}

TEST_F(Booking, ThirtyCallsWithAnImageRunAtOnceEvenUnderACeiling) {
  tenant.limit.set_hold(engine::Hold::ceiling);
  tenant.spend(dollars("2"));
  for (int i = 0; i < 30; ++i) EXPECT_TRUE(call(image + R"(,"max_tokens":200)").admitted());
}

TEST_F(Booking, AnImageIsHeldAtTheMostThatItsModelCounts) {
  const auto tokens_held = [&](const std::string& model) {
    tenant.prices.add({.pattern = model, .prices = {dollars("0.001"), {}}, .max_input = 1'000'000});
    const std::string body = R"({"model":")" + model + '"' + image + "}";
    return Tenant::Call{tenant, llm::read_request({Endpoint::chat}, body)}.held().count() / 1000;
  };
  EXPECT_EQ(tokens_held("claude-opus-5-5"), 5);
  EXPECT_EQ(tokens_held("gemini-3.8-flash"), 5);
  EXPECT_EQ(tokens_held("gpt-4o-mini"), 50);
}

TEST_F(Booking, ACallThatNamesNoModelIsToldSo) {
  const Tenant::Call nameless{tenant, llm::read_request({Endpoint::chat}, "{}")};
  EXPECT_THAT(nameless.unbounded.value_or(""), testing::HasSubstr("it names no model"));
}

TEST_F(Booking, AToolThatTheProviderRunsHoldsItsAllowance) {
  const auto allowance = [&](const std::string& fields) {
    const Tenant::Call& made = message(fields);
    EXPECT_TRUE(made.admitted());
    return made.held() - dollars("0.32") - core::Money{made.request.input_bound.value() * 2000};
  };
  EXPECT_EQ(allowance(R"(,"tools":[{"type":"web_search"}])"), dollars("0.5"));
  EXPECT_EQ(allowance(R"(,"tools":[{"type":"web_search_20250305","max_uses":8}])"), dollars("0.4"));
  EXPECT_EQ(allowance(R"(,"tools":[{"type":"web_search"}],"max_tool_calls":1)"), dollars("0.05"));
  EXPECT_EQ(allowance(R"(,"tools":[{"type":"advisor_20260301","model":"dear","max_uses":1}])"),
            dollars("0.2"));
  EXPECT_EQ(allowance(R"(,"tools":[{"type":"tool_search","execution":"client"},{"type":"shell"}])"),
            dollars("0"));
  EXPECT_THAT(message(R"(,"tools":[{"type":"advisor_20260301","model":"new"}])").unbounded,
              Optional(HasSubstr("\"new\" has no price")));
}

TEST_F(Booking, ACeilingRefusesWhatHasNoBoundAndHoldsAPricedTier) {
  tenant.limit.set_hold(engine::Hold::ceiling);
  for (const char* fields :
       {R"(,"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}])",
        R"(,"plugins":[{"id":"web"}])", R"(,"context_management":[{"type":"compaction"}])",
        R"(,"models":["dear"])", R"(,"service_tier":"gold")"}) {
    EXPECT_THAT(call(fields).unbounded, Optional(HasSubstr("Leave it out"))) << fields;
  }
  EXPECT_GT(call(R"(,"service_tier":"priority")").held(), dollars("2.56"));
  EXPECT_TRUE(call(R"(,"service_tier":"scale")").admitted());
}

TEST_F(Booking, ACapThatDeepSeekIgnoresBoundsNothing) {
  EXPECT_LT(call(R"(,"max_completion_tokens":10)").held(), dollars("0.02"));
  tenant.provider = "deepseek";
  EXPECT_GT(call(R"(,"max_completion_tokens":10)").held(), dollars("1.28"));
  EXPECT_LT(call(R"(,"max_tokens":10)").held(), dollars("0.02"));
}

TEST_F(Booking, ACapThatOllamaIgnoresBoundsNothing) {
  for (const char* url : {"http://gpu:11434", "https://ollama.com/v1"}) {
    tenant.url = url;
    EXPECT_GT(call(R"(,"max_completion_tokens":10)").held(), dollars("1.28")) << url;
    EXPECT_LT(call(R"(,"max_tokens":10)").held(), dollars("0.02")) << url;
  }
}

TEST_F(Booking, TheResponseSaysWhichTierSpeedAndRegionToPayFor) {
  EXPECT_THAT(call(R"(,"service_tier":"priority")").respond("{" + usage + R"(},"service_tier":"priority"})"),
              booked("0.05"));
  EXPECT_THAT(call(R"(,"service_tier":"priority")").respond("{" + usage + R"(},"service_tier":"default"})"),
              booked("0.025"));
  EXPECT_THAT(call(R"(,"service_tier":"flex")").respond("{" + usage + R"(},"service_tier":"flex"})"),
              booked("0.0125"));
  EXPECT_THAT(call(R"(,"service_tier":"flex")").respond("{" + usage + "}}"), booked("0.025"));
  EXPECT_THAT(message(R"(,"speed":"fast")").respond("{" + usage + "}}"), booked("0.15"));
  EXPECT_THAT(message().respond("{" + usage + R"(,"speed":"fast","inference_geo":"us"}})"), booked("0.165"));
}

TEST_F(Booking, ATierThatOnlyTheResponseNamesIsPaidForAndThenHeld) {
  const core::Money standard = call().held();
  const std::string stream =
      event(R"({"type":"response.created","response":{"service_tier":"auto"}})") +
      event(R"({"type":"response.completed","response":{"service_tier":"priority",)" + usage + "}}}");
  EXPECT_THAT(call(R"(,"stream":true)", Endpoint::responses).respond(stream), booked("0.05"));
  EXPECT_EQ(call().held(), standard + standard);
}

TEST_F(Booking, SearchesCostTheirFee) {
  const std::string tools = R"(,"tools":[{"type":"web_search"}])";
  EXPECT_THAT(message(tools).respond(
                  "{" + usage + R"(,"server_tool_use":{"web_search_requests":5,"web_fetch_requests":0}}})"),
              booked("0.075"));

  const std::string search = R"({"type":"web_search_call","status":"completed","action":{"type":"search"}})";
  const std::string page = R"({"type":"web_search_call","status":"completed","action":{"type":"open_page"}})";
  const std::string whole = R"({"output":[)" + search + "," + page + "," + search + "]," + usage + "}}";
  EXPECT_THAT(call(tools, Endpoint::responses).respond(whole), booked("0.045"));
  const std::string one_search = event(R"({"type":"response.output_item.added","item":)" + search + "}") +
                                 event(R"({"item":)" + search + R"(,"type":"response.output_item.done"})");
  for (const std::string& last : {whole, "{" + usage + "}}"}) {
    const std::string stream =
        one_search + one_search + event(R"({"type":"response.completed","response":)" + last + "}");
    EXPECT_THAT(call(tools + R"(,"stream":true)", Endpoint::responses).respond(stream), booked("0.045"));
  }
}

TEST_F(Booking, EachSideCallCostsItsOwnModelsPrice) {
  const auto with_passes = [&](const std::string& passes) {
    return "{" + usage + R"(,"iterations":[)" + passes + "]}}";
  };
  const std::string counts = R"("input_tokens":1000,"output_tokens":100})";
  const auto& advised = message().respond(with_passes(R"({"type":"message",)" + counts +
                                                      R"(,{"type":"advisor_message","model":"dear",)" +
                                                      counts + R"(,{"type":"compaction",)" + counts));
  EXPECT_THAT(advised, booked("0.043"));
  EXPECT_EQ(advised.input_tokens, 12'000);
  EXPECT_THAT(message().respond(with_passes(R"({"type":"message","model":"m",)" + counts +
                                            R"(,{"type":"fallback_message","model":"dear"})")),
              booked("0.128"));
}

TEST_F(Booking, CacheWritesCostThePriceOfTheirLifetime) {
  EXPECT_THAT(call().respond("{" + usage + R"(,"input_tokens_details":{"cache_write_tokens":10000}}})"),
              booked("0.03"));
  EXPECT_THAT(
      message().respond(
          "{" + usage +
          R"(,"cache_creation_input_tokens":3000,"cache_creation":{"ephemeral_1h_input_tokens":1000}}})"),
      booked("0.034"));
}

TEST_F(Booking, OpenRoutersOwnFigureIsTheCost) {
  EXPECT_THAT(call().respond("{" + usage + R"(,"cost":0.0314}})"), booked("0.025"));
  tenant.provider = "openrouter";
  EXPECT_THAT(
      call().respond("{" + usage + R"(,"cost":0.0314,"cost_details":{"upstream_inference_cost":0.03}}})"),
      booked("0.0314"));
  EXPECT_THAT(
      call().respond("{" + usage +
                     R"(,"cost":0.001,"is_byok":true,"cost_details":{"upstream_inference_cost":0.03}}})"),
      booked("0.031"));
}

TEST_F(Booking, ACallWithAnUnpricedPartCostsTheRestAndIsNeverExact) {
  Tenant::Call& gold = call();
  EXPECT_THAT(gold.respond("{" + usage + R"(},"service_tier":"gold"})"), booked("0.025", Basis::estimated));
  EXPECT_THAT(gold.meter.unpriced(), HasSubstr("gold"));
  EXPECT_THAT(call().respond(R"({"output":[{"type":"code_interpreter_call"}],)" + usage + "}}"),
              booked("0.025", Basis::estimated));
  EXPECT_THAT(call(R"(,"web_search_options":{})").respond("{" + usage + "}}"),
              booked("0.035", Basis::estimated));
}

TEST(TokenLimit, ALargeCapAloneKeepsNoCallOut) {
  Tenant tenant{"60000/min", engine::Hold::automatic, engine::Unit::tokens};
  tenant.spend(core::Money{5000});
  const Tenant::Call call{tenant, {.likely_input = 1000, .output_cap = 64'000}};
  EXPECT_TRUE(call.admitted());
  EXPECT_EQ(call.held().count(), 60'000);
  const Tenant::Call huge{tenant, {.likely_input = 70'000, .output_cap = 64'000}};
  EXPECT_EQ(huge.permit.verdict().retry_after, core::never);
}

TEST(ProviderErrors, AnEmptyAccountIsOutOfCreditHoweverItIsReported) {
  const auto kind = [](int status, const std::string& fields) {
    return llm::read_error(status, R"({"type":"error","error":{)" + fields + "}}").kind;
  };
  const std::string invalid = R"("type":"invalid_request_error","message":"Your credit balance is too low)";
  EXPECT_EQ(kind(400, invalid + R"(.")"), llm::ErrorKind::out_of_credit);
  EXPECT_EQ(kind(400, invalid + R"(: Extra inputs are not permitted")"), llm::ErrorKind::rejected);
  EXPECT_EQ(kind(429, R"("type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"})"),
            llm::ErrorKind::out_of_credit);
}

}  // namespace
}  // namespace penstock::test
