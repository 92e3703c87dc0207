#include "upstream/meter.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "limits/engine/engine.hpp"
#include "limits/engine/memory_store.hpp"
#include "limits/engine/wait_lines.hpp"

namespace penstock::upstream {
namespace {

using engine::Basis;
using engine::Unit;
using testing::HasSubstr;
using testing::Optional;

class MeterTest : public testing::Test, engine::Driver, engine::PermitListener {
 protected:
  static constexpr std::int64_t cent = 10'000'000;

  /// A call that has been decided, and sent if it was admitted.
  struct Call {
    Call(MeterTest& test, const std::string& fields, llm::Endpoint endpoint = llm::Endpoint::chat)
        : request(llm::read_request(
              {endpoint}, R"({"model":"m","prompt":")" + std::string(400, 'a') + '"' + fields + "}")),
          prices(test.price_list()),
          meter(request, {&prices, llm::Api::openai, request.model}, usage, test.estimates_) {
      auto charges = test.charges();
      unbounded = meter.hold(charges);
      if (unbounded) return;
      permit = test.engine_.acquire(charges, {.usage = &meter.usage()}, test);
      if (!admitted()) return;
      meter.admitted(permit);
      meter.sent();
    }

    bool admitted() const { return permit && permit.verdict().allowed; }
    void respond(const std::string& body) {
      meter.on_response_head(200, false);
      meter.read(body, true);
      meter.settle();
    }
    void respond(int input, int output, int cached = 0) {
      respond(R"({"usage":{"prompt_tokens":)" + std::to_string(input) + R"(,"completion_tokens":)" +
              std::to_string(output) + R"(,"prompt_cache_hit_tokens":)" + std::to_string(cached) + "}}");
    }
    void stream(int tokens) {
      meter.on_response_head(200, true);
      while (tokens-- > 0) meter.read("data: {\"choices\":[{\"delta\":{\"content\":\"tok \"}}]}\n\n", false);
    }

    llm::Request request;
    llm::PriceList prices;
    engine::Permit permit;
    engine::Usage usage{.tenant = "acme"};
    Meter meter;
    std::optional<std::string> unbounded;
  };

  engine::Limit& add_limit(Unit unit, const char* rate) {
    constexpr auto algorithm = core::Algorithm::fixed_window;
    const auto name = std::to_string(limits_.size());
    return limits_.emplace_back(
        engine::Limit{.name = name,
                      .id = engine::allowance_id(name, algorithm, unit),
                      .rule = core::make_rule(algorithm, core::parse_rate(rate, engine::scale_of(unit))),
                      .unit = unit});
  }

  engine::Outcome state_of(const engine::Limit& limit) {
    const engine::Charge charge{.limit = &limit, .key = "k"};
    return engine_.acquire({&charge, 1}, {.intent = engine::Intent::peek}, *this).verdict().outcomes[0];
  }
  std::int64_t used(const engine::Limit& limit) { return state_of(limit).used.count(); }
  std::int64_t held(const engine::Limit& limit) { return state_of(limit).held.count(); }

  int admitted_at_once(int count, const std::string& fields) {
    std::deque<Call> calls;
    while (count-- > 0) calls.emplace_back(*this, fields);
    return static_cast<int>(std::ranges::count_if(calls, &Call::admitted));
  }

  /// Input is free, and a hundred tokens of output cost ten cents.
  std::optional<llm::Model> model = llm::Model{.prices = {.output = core::Money{100'000 * cent}}};

 private:
  llm::PriceList price_list() const {
    llm::PriceList prices;
    if (model) prices.price_others_as(*model);
    return prices;
  }

  std::vector<engine::Charge> charges() const {
    std::vector<engine::Charge> all;
    all.reserve(limits_.size());
    for (const auto& limit : limits_) all.push_back({.limit = &limit, .key = "k"});
    return all;
  }

  core::Instant now() override { return {}; }
  void poll_at(core::Micros /*steady*/) override {}
  void poll_soon() override {}
  void on_decided() override {}

  std::deque<engine::Limit> limits_;
  OutputEstimates estimates_;
  engine::MemoryStore store_;
  engine::WaitLines lines_;
  engine::Engine engine_{store_, lines_, *this};
};

TEST_F(MeterTest, ParallelCallsCannotPassATokenLimit) {
  add_limit(Unit::tokens, "1000/min");
  EXPECT_EQ(admitted_at_once(20, R"(,"max_tokens":200)"), 3);
}

TEST_F(MeterTest, ParallelCallsCannotPassADollarLimit) {
  add_limit(Unit::usd, "1/month");
  EXPECT_EQ(admitted_at_once(20, R"(,"max_tokens":100,"n":3)"), 3);
}

TEST_F(MeterTest, ReportedUsageReplacesEachUnitsHoldOnce) {
  const auto& tokens = add_limit(Unit::tokens, "9000/min");
  const auto& input = add_limit(Unit::input_tokens, "9000/min");
  const auto& output = add_limit(Unit::output_tokens, "9000/min");
  const auto& usd = add_limit(Unit::usd, "1/month");
  auto& with_cache = add_limit(Unit::tokens, "9000/min");
  with_cache.count_cached = true;
  {
    Call call{*this, R"(,"max_tokens":300)"};
    EXPECT_EQ(held(output), 300);
    call.respond(150, 20, 100);
    call.meter.settle();
    EXPECT_EQ(call.meter.usage().basis, Basis::reported);
  }
  EXPECT_EQ(used(tokens), 70);
  EXPECT_EQ(used(input), 50);
  EXPECT_EQ(used(output), 20);
  EXPECT_EQ(used(with_cache), 170);
  EXPECT_EQ(used(usd), 2 * cent);
  EXPECT_EQ(held(usd), 0);
}

TEST_F(MeterTest, ACallThatWasNotServedCostsOneRequest) {
  const auto& usd = add_limit(Unit::usd, "1/month");
  const auto& requests = add_limit(Unit::requests, "100/min");
  for (const int status : {401, 429, 500})
    Call{*this, R"(,"max_tokens":300)"}.meter.on_response_head(status, false);
  Call{*this, R"(,"max_tokens":300)"}.meter.never_received();
  EXPECT_EQ(used(usd), 0);
  EXPECT_EQ(used(requests), 4);
}

TEST_F(MeterTest, ACutStreamCostsAnEstimateAndKeepsItsCeilingsHold) {
  const auto& tokens = add_limit(Unit::tokens, "9000/min");
  const auto& ceiling = add_limit(Unit::usd, "5/month");
  auto& estimate = add_limit(Unit::usd, "5/month");
  estimate.set_hold(engine::Hold::estimate);
  Call call{*this, R"(,"max_tokens":1000,"stream":true)"};
  call.stream(300);
  call.meter.settle();
  EXPECT_EQ(used(tokens), 400);
  EXPECT_EQ(used(ceiling), 100 * cent);
  EXPECT_EQ(used(estimate), 30 * cent);
  EXPECT_EQ(call.meter.usage().basis, Basis::kept_hold);
  EXPECT_EQ(call.meter.usage().usd, core::Money{100 * cent});
}

TEST_F(MeterTest, ACallWithNoReplyOrRunInTheBackgroundKeepsItsCeilingsHold) {
  const auto& tokens = add_limit(Unit::tokens, "9000/min");
  const auto& usd = add_limit(Unit::usd, "1/month");
  Call{*this, R"(,"max_tokens":300)"}.meter.settle();
  EXPECT_EQ(used(tokens), 100 + 256);
  Call{*this, R"(,"max_tokens":300,"background":true)"}.respond(R"({"status":"queued","usage":null})");
  EXPECT_EQ(used(tokens), 356 + 400);
  EXPECT_EQ(used(usd), 60 * cent);
}

TEST_F(MeterTest, AWholeResponseWithoutUsageIsEstimated) {
  const auto& usd = add_limit(Unit::usd, "1/month");
  Call call{*this, R"(,"max_tokens":300)"};
  call.respond(R"({"choices":[{"message":{"role":"assistant","content":")" + std::string(40, 'b') +
               R"("}}]})");
  EXPECT_EQ(used(usd), cent);
  EXPECT_EQ(call.meter.usage().basis, Basis::estimated);
  EXPECT_EQ(call.meter.usage().input_tokens, 100);
}

TEST_F(MeterTest, WithNoCapATokenLimitHoldsWhatResponsesHaveTakenAndACeilingTheModelsMost) {
  model->max_output = 500;
  const auto& output = add_limit(Unit::output_tokens, "9000/min");
  const auto& usd = add_limit(Unit::usd, "100/month");
  for (int i = 0; i < 50; ++i) Call{*this, ""}.respond(100, 40);
  const Call call{*this, ""};
  EXPECT_NEAR(held(output), 40, 2);
  EXPECT_EQ(held(usd), 50 * cent);
}

TEST_F(MeterTest, AGuessAtTheOutputNeverMakesACallTooLarge) {
  add_limit(Unit::tokens, "150/min");
  EXPECT_TRUE((Call{*this, ""}.admitted()));
}

TEST_F(MeterTest, ACostWithNoBoundIsRefusedWithTheRemedy) {
  auto& usd = add_limit(Unit::usd, "1/month");
  const auto why = [&](const char* fields) { return Call{*this, fields}.unbounded; };
  model->prices.input = core::Money{1};
  EXPECT_THAT(why(""), Optional(HasSubstr("max_output")));
  EXPECT_THAT(why(R"(,"max_tokens":1,"previous_response_id":"r")"), Optional(HasSubstr("max_input")));
  EXPECT_THAT(why(R"(,"max_tokens":1,"tools":[{"type":"web_search"}])"), Optional(HasSubstr("hold: auto")));
  usd.set_hold(engine::Hold::estimate);
  EXPECT_EQ(why(R"(,"tools":[{"type":"web_search"}])"), std::nullopt);
  model->input_only = true;
  EXPECT_THAT(why(""), Optional(HasSubstr("no price for output")));
  model.reset();
  EXPECT_THAT(why(R"(,"max_tokens":1)"), Optional(HasSubstr("no price")));
  usd.set_hold(engine::Hold::ceiling);
  usd.shadow = true;
  EXPECT_EQ(why(""), std::nullopt);
}

TEST_F(MeterTest, AnEstimatingLimitAdmitsWhileAnythingIsLeft) {
  auto& usd = add_limit(Unit::usd, "0.10/month");
  usd.set_hold(engine::Hold::estimate);
  Call{*this, R"(,"max_tokens":30000)"}.respond(100, 99);
  Call{*this, R"(,"max_tokens":30000)"}.respond(100, 50);
  EXPECT_EQ(used(usd), 149 * cent / 10);
  EXPECT_FALSE((Call{*this, R"(,"max_tokens":1)"}.admitted()));
}

TEST_F(MeterTest, AFreeModelIsAdmittedInDebt) {
  const auto& usd = add_limit(Unit::usd, "1/month");
  Call{*this, R"(,"max_tokens":100)"}.respond(100, 5000);
  EXPECT_EQ(used(usd), 500 * cent);
  model = llm::Model{};
  EXPECT_TRUE((Call{*this, R"(,"previous_response_id":"r")"}.admitted()));
}

TEST_F(MeterTest, AudioIsChargedAtItsOwnPriceAndRefusedWithoutOne) {
  const auto a_token = [](std::int64_t cents) { return core::Money{cents * cent * 1'000'000}; };
  model = llm::Model{.prices = {.input = a_token(1), .output = a_token(2)}, .max_input = 100};
  engine::Limit& budget = add_limit(Unit::usd, "1000/month");
  const std::string spoken =
      R"(,"max_tokens":10,"modalities":["audio"],"messages":[{"content":[{"input_audio":{}}]}])";
  EXPECT_THAT(Call(*this, spoken).unbounded, Optional(HasSubstr("`audio_input`")));
  model->media.audio_input = a_token(10);
  budget.set_hold(engine::Hold::estimate);
  EXPECT_THAT(Call(*this, spoken).unbounded, Optional(HasSubstr("`audio_output`")));
  EXPECT_THAT(Call(*this, R"(,"modalities":["image"])").unbounded, Optional(HasSubstr("`image_output`")));
  budget.set_hold(engine::Hold::ceiling);
  model->media.audio_output = a_token(20);

  Call itemised{*this, spoken};
  EXPECT_EQ(held(budget), (100 * 10 + 10 * 20) * cent);
  itemised.respond(R"({"usage":{"prompt_tokens":50,"prompt_tokens_details":{"audio_tokens":30},)"
                   R"("completion_tokens":10,"completion_tokens_details":{"audio_tokens":6}}})");
  const std::int64_t first = (20 * 1 + 30 * 10 + 4 * 2 + 6 * 20) * cent;
  EXPECT_EQ(used(budget), first);
  Call{*this, spoken}.respond(50, 10);
  EXPECT_EQ(used(budget) - first, (50 * 10 + 10 * 20) * cent);
}

}  // namespace
}  // namespace penstock::upstream
