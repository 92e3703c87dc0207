#include "server/telemetry/refusal_log.hpp"

#include <gmock/gmock.h>

#include <array>
#include <string>

namespace penstock::telemetry {
namespace {

using namespace std::chrono_literals;
using QueryKind = RefusalQuery::Kind;

class Refusing : public testing::Test {
 protected:
  void refuse_key(std::string_view key, int times = 1) {
    for (int i = 0; i < times; ++i) log.add(engine::Charge{&limit, key}, now);
  }

  /// As the engine and then the gateway report one request.
  void refuse_request(std::string_view id, std::string_view tenant, std::string_view address) {
    const std::array charges{engine::Charge{&limit, "global"}};
    const std::array outcomes{engine::Outcome{.allowed = false}};
    const engine::Verdict verdict{.allowed = false, .deciding = 0, .charges = charges, .outcomes = outcomes};
    log.add(charges[0], now);
    log.add({.id = id,
             .status = 429,
             .cause = cause::limit,
             .verdict = &verdict,
             .address = *ip::Address::parse(address),
             .tenant = tenant},
            now);
  }

  std::vector<Refusal> find(const RefusalQuery& query = {}) const {
    Refusals found = log.find(query, now);
    found.merge(query.most);
    return found.rows;
  }

  engine::Limit limit{.name = "closed"};
  core::Micros now = 1000h;
  RefusalLog log;
};

TEST_F(Refusing, AKeyRefusedOftenStandsOutOfAFloodAndIsForgottenAfterAQuietHour) {
  for (int i = 0; i < 50'000; ++i) {
    refuse_key(std::to_string(i));
    if (i >= 10'000 && i % 50 == 0) refuse_key("heavy");
  }
  EXPECT_LE(log.find({}, now).total, RefusalTable::slots);
  EXPECT_EQ(find().at(0).key, "heavy");
  EXPECT_THAT(find().at(0).count, testing::AllOf(testing::Gt(700), testing::Le(800)));
  now += 1h;
  EXPECT_EQ(find({.text = "heavy"}).size(), 1);
  now += 1s;
  EXPECT_THAT(find(), testing::IsEmpty());
}

TEST_F(Refusing, ANewFloodComesBeforeOldOnesThatFillTheTable) {
  for (int i = 0; i < 4000; ++i) refuse_key(std::to_string(i), 10);
  now += 30s;
  refuse_key("new", 5);
  EXPECT_EQ(find().at(0).key, "new");
  EXPECT_GT(find().at(0).recent, 0);
  EXPECT_EQ(find().at(1).recent, 0);
}

TEST_F(Refusing, RecentRefusalsFadeOverTenSecondsAndTheCountStays) {
  refuse_key("a", 100);
  now += 15s;
  EXPECT_EQ(find().at(0).recent, 50);
  now += 5s;
  EXPECT_EQ(find().at(0).recent, 0);
  EXPECT_EQ(find().at(0).count, 100);
}

TEST_F(Refusing, ASharedKeysRefusalsAreCountedForEachTenantAndNetwork) {
  for (int i = 0; i < 3; ++i) refuse_request("a", "acme", "192.0.2.1");
  refuse_request("b", "globex", "192.0.2.2");
  refuse_request("c", "", "198.51.100.1");
  EXPECT_EQ(find().at(0).count, 5);
  EXPECT_EQ(find({QueryKind::tenant, "acme"}).at(0).count, 3);
  EXPECT_EQ(find({QueryKind::network, "192.0.2.0/24"}).at(0).count, 4);
  EXPECT_THAT(find({QueryKind::tenant, "acm"}), testing::IsEmpty());
}

TEST_F(Refusing, AFloodDoesNotPushOutAnotherClientsRequestId) {
  refuse_request("complaint", "acme", "192.0.2.1");
  for (int i = 0; i < 3000; ++i) {
    refuse_request("flood", "globex", "192.0.2.2");
    refuse_request("flood", "", "10.0." + std::to_string(i / 250) + "." + std::to_string(i % 250));
  }
  EXPECT_EQ(find({QueryKind::request, "complaint"}).at(0).tenant, "acme");
}

TEST_F(Refusing, ASearchCannotSpellOutAMaskedKey) {
  refuse_key("key:sk-proj-Ab3dEf6hIj9lMn2pQr");
  EXPECT_EQ(find({.text = "key:sk-p"}).size(), 1);
  EXPECT_THAT(find({.text = "key:sk-pr"}), testing::IsEmpty());
}

}  // namespace
}  // namespace penstock::telemetry
