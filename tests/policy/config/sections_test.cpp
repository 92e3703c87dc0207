#include <fmt/format.h>

#include "problems.hpp"

namespace penstock::config {
namespace {

using namespace std::chrono_literals;

TEST(Sections, EachMistakeIsOneErrorThatNamesItsCause) {
  const std::vector<std::pair<std::string_view, std::string_view>> mistakes{
      {"listen: {api: '0.0.0.0:8081'}", "needs a token"},
      {"listen: {admin: {address: ':9090', token: ''}}", "secret is empty"},
      {"listen: {gateway: 80, api: 'localhost:80'}", "another listener"},
      {"listen: {gateway: example.com}", "not an address and a port"},
      {"workers: 0", "give 1 to 1024"},
      {"trusted_proxies: [10.0.0.0/33]", "not an address or a network"},
      {"cors: {origins: [example.com]}", "not an origin"},
      {"cors: {origins: '*', credentials: true}", "any site"},
      {"limits: {a: {}}", "needs a rate"},
      {"limits: {a: 10/s}", "write a map"},
      {"limits: {a: {rate: fast}}\nroutes: [{limits: [{a: {cost: 5}}]}]", "limits.a.rate"},
      {"limits: {a: {rate: 1/day, algorithm: fixed_window, timezone: Berlin}}", "unknown time zone"},
      {"limits: {a: {rate: 1/s, key: [ip, global]}}", "global cannot be a part"},
      {"limits: {a: {rate: 1/s, key: }}", "there is no value"},
      {"limits: {a: {rate: 1/s, key: header}}", "needs a name"},
      {"limits: {a: {rate: 1/s, count: {status: [4011]}}}", "not an HTTP status"},
      {"limits: {a: {rate: 1/s, unit: usd, lease: 100ms}}", "cannot be leased"},
      {"limits: {a: {rate: 1/s, hold: estimate}}", "tokens and dollars"},
      {"limits: {a: {rate: 1/s, when: {plan: fre}}}\nplans: {free: []}", "did you mean \"free\""},
      {"limits: {a: {rate: 1/s, unless: {ip: []}}}", "no value to match"},
      {"limits: {a: {rate: 9/s}}\nroutes: [{limits: [{a: {cost: 10}}]}]", "can never fit"},
      {"limits: {a: {rate: 9/s}}\nroutes: [{limits: [a, a]}]", "listed twice"},
      {"limits: {a: {rate: 9/s}}\nplans: {p: [{a: {key: ip}}]}", "unknown field \"key\""},
      {"limits: {a: {rate: 9/s, unit: tokens}}\nupstreams: {u: 'http://u'}\nroutes: [{upstream: u, limits: "
       "a}]",
       "nothing on this route measures"},
      {"limits: {a: &l {algorithm: leaky_bucket, rate: 1/s}, b: *l}\nplans: {p: [a]}\nroutes: [{auth: true, "
       "limits: b}]",
       "one leaky_bucket can apply to a request, but there are more under the route on line 3 with the plan "
       "p"},
      {"tenants: {a: {plan: free}}", "unknown plan"},
      {"identity: {tenant: 'header:X-Tenant'}", "add trusted_proxies"},
      {"identity: {tenant: 'query:tenant'}", "could set this to any value"},
      {"identity: {jwt: {jwks: 'https://id.example.com/keys', issuer: I}}", "\"audience\" is missing"},
      {"identity: {jwt: {issuer: I}}", "one source of keys"},
      {"upstreams: {u: {url: 'localhost:3000'}}", "not an http or https URL"},
      {"upstreams: {u: {url: 'https://u', ca_file: absent.pem}}", "cannot read"},
      {"upstreams: {u: {url: 'https://u', ca_file: /dev/null}}", "PEM certificates"},
      {"listen: 8080\nroutes: [{path: /}]", "\"upstream\" is missing"},
      {"routes: [{path: api}]", "write /api"},
      {"routes: [{path: '/users/:id'}]", "write * for any one segment"},
      {"routes: [{path: '/a*'}]", "whole segment"},
      {"routes: [{path: /a, strip_prefix: /b}]", "does not begin with"},
      {"routes: [{methods: 'GET, POST'}]", "as a list"},
      {"routes: [{host: 'example.com:8080/x'}]", "no scheme or path"},
  };
  for (const auto& [yaml, cause] : mistakes) {
    const auto errors = errors_in(yaml);
    EXPECT_THAT(errors, testing::HasSubstr(std::string{cause})) << yaml;
    EXPECT_EQ(errors.find('\n'), std::string::npos) << errors;
  }
}

TEST(Sections, ACostNeedFitOnlyTheLargestSize) {
  EXPECT_EQ(
      errors_in(
          "limits: {a: {rate: 9/s}}\nplans: {p: [{a: {rate: 10/s}}]}\nroutes: [{limits: [{a: {cost: 10}}]}]"),
      "");
}

TEST(Sections, DefaultsAreSafe) {
  const auto config = parse(R"(
listen: {gateway: 8080, admin: {address: '[::]:9090', token: t}}
limits: {a: {rate: 1/s}, spend: {rate: $2.50/day, unit: usd}}
upstreams: {app: 'http://app', llm: {url: 'https://llm', api: anthropic}}
)",
                            "/etc/penstock/c.yaml");
  EXPECT_EQ(config.listen.gateway.at(0).address.to_string(), "127.0.0.1:8080");
  EXPECT_FALSE(config.listen.api);
  EXPECT_EQ(config.data_dir, "/etc/penstock/penstock-data");
  EXPECT_FALSE(config.access_log);
  const auto& policy = *config.policy;
  EXPECT_TRUE(policy.trusted_proxies.empty());
  EXPECT_EQ(policy::describe_key(policy.limits[0].key), "caller");
  EXPECT_EQ(policy.limits[0].on_failure, engine::OnFailure::local);
  EXPECT_EQ(policy.limits[1].on_failure, engine::OnFailure::deny);
  EXPECT_EQ(policy.limits[1].rule.capacity, core::Cost{2'500'000'000});
  EXPECT_EQ(policy.upstreams[0].timeout, 60s);
  EXPECT_EQ(policy.upstreams[1].timeout, 10min);
}

TEST(Sections, AnAllowanceOutlivesEveryChangeButOfAlgorithmUnitOrKey) {
  const auto id_of = [](std::string_view limit) {
    return parse(fmt::format("limits: {{a: {{{}}}}}", limit)).policy->limits[0].id;
  };
  const auto id = id_of("rate: 1/s, key: 'header:X-Team'");
  EXPECT_EQ(id_of("rate: 9/min, capacity: 3, shadow: true, key: ['header:x-team']"), id);
  EXPECT_NE(id_of("rate: 1/s, key: 'header:X-Other'"), id);
  EXPECT_NE(id_of("rate: 1/s, key: 'header:X-Team', unit: tokens"), id);
  EXPECT_NE(id_of("rate: 1/s, key: 'header:X-Team', algorithm: sliding_log"), id);
}

TEST(Sections, RoutesThatCanNeverMatchAreReported) {
  const auto config = parse(R"(routes:
  - {path: /a, methods: [GET, POST]}
  - {path: /A/b, methods: [POST]}
  - {path: /a/b, methods: [POST, PUT]}
  - {path: /h, host: "*.example.com", when: {ip: 10.0.0.0/8}}
  - {path: /h, host: a.example.com, when: {ip: 10.1.0.0/16}}
  - {path: /h, host: a.example.com}
  - {path: /u/*/x, unless: {ip: 10.0.0.1}}
  - {path: /u/7/x, unless: {ip: 10.0.0.0/8}}
  - {path: /u/7/x}
  - {path: /c, when: {model: o3}, unless: {model: "o*"}}
  - {path: /}
  - {path: /late}
)");
  std::vector<int> lines;
  lines.reserve(config.warnings.size());
  for (const auto& warning : config.warnings) lines.push_back(warning.line);
  EXPECT_THAT(lines, testing::ElementsAre(3, 6, 9, 11, 13));
  EXPECT_THAT(config.warnings.back().to_string(),
              testing::HasSubstr("since / on line 12 takes all of its requests; move it above"));
}

TEST(Sections, WarnsOfAMaxBodyThatBufferCannotHold) {
  const auto config = parse(R"(upstreams: {app: "http://127.0.0.1:3000"}
routes:
  - {path: /a, upstream: app, buffer: true, max_body: 64MB}
  - {path: /b, upstream: app, buffer: true, max_body: 1GB}
  - {path: /c, upstream: app, buffer: false, max_body: 1GB}
  - {path: /d, upstream: app, buffer: true}
)");
  ASSERT_EQ(config.warnings.size(), 1U);
  EXPECT_EQ(config.warnings.front().line, 4);
  EXPECT_THAT(config.warnings.front().cause, testing::HasSubstr("64MB at most"));
}

TEST(Sections, AListenersUnixSocketIsTheFullPathOfAFile) {
  EXPECT_EQ(parse("listen: {api: 'unix:///run/api.sock'}").listen.api.value().address.path, "/run/api.sock");
  for (const std::string& path : {std::string{"api.sock"}, std::string{"/run/"}, '/' + std::string(107, 'a')})
    EXPECT_THAT(errors_in("listen: {api: 'unix:" + path + "'}"), testing::HasSubstr("needs a full path"));
}

TEST(Sections, OneServiceNeedsNoFile) {
  const auto config = protect("http://127.0.0.1:3000", "100/min", "127.0.0.1:0");
  EXPECT_EQ(policy::describe_key(config.policy->limits.at(0).key), "ip");
  EXPECT_EQ(config.policy->limits.at(0).rule.capacity, core::Cost{100});
  EXPECT_EQ(config.policy->upstreams.at(0).port, 3000);
  EXPECT_THAT([] { protect("app", "\"}", "8080"); },
              testing::ThrowsMessage<Error>(
                  testing::AllOf(testing::StartsWith("--upstream: "), testing::HasSubstr("\n--rate: "))));
}

TEST(Sections, AnErrorInOneLimitNamesItsOption) {
  using testing::StartsWith;
  using testing::ThrowsMessage;
  EXPECT_EQ(one_limit("5/min", "sliding_log").policy->limits.at(0).rule.algorithm,
            core::Algorithm::sliding_log);
  EXPECT_THAT([] { one_limit("fast", "sliding_log"); }, ThrowsMessage<Error>(StartsWith("--rate: ")));
  EXPECT_THAT([] { one_limit("5/min", "log"); }, ThrowsMessage<Error>(StartsWith("--algorithm: ")));
}

}  // namespace
}  // namespace penstock::config
