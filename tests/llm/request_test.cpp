#include "llm/request.hpp"

#include <gmock/gmock.h>

namespace penstock::llm {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Request chat(const std::string& fields) {
  return read_request({Endpoint::chat}, R"({"model":"m",)" + fields + "}");
}

Request with_part(const std::string& part, Endpoint endpoint = Endpoint::chat) {
  const std::string list = endpoint == Endpoint::responses ? "input" : "messages";
  return read_request({endpoint}, "{\"" + list + R"(":[{"role":"user","content":[)" + part + "]}]}");
}

std::string asking_for_usage(std::string body) {
  if (const auto edit = read_request({Endpoint::chat}, body).usage_edit)
    return text::edited(body, {&*edit, 1});
  return body;
}

TEST(Target, KnowsEndpointsUnderAnyPrefix) {
  EXPECT_EQ(target_of("POST", "/v1/chat/completions").endpoint, Endpoint::chat);
  EXPECT_EQ(target_of("POST", "/v1beta/openai/chat/completions/").endpoint, Endpoint::chat);
  EXPECT_EQ(target_of("POST", "/completions").endpoint, Endpoint::completions);
  EXPECT_EQ(target_of("POST", "/v1/embeddings").endpoint, Endpoint::embeddings);
  EXPECT_EQ(target_of("POST", "/v1/responses").endpoint, Endpoint::responses);
  EXPECT_EQ(target_of("POST", "/v1/messages").endpoint, Endpoint::messages);
  EXPECT_EQ(target_of("POST", "/v1/messages/count_tokens").endpoint, Endpoint::free);
  EXPECT_EQ(target_of("GET", "/v1/models").endpoint, Endpoint::model_list);
  EXPECT_EQ(target_of("GET", "/v1/models/gpt-4.1").endpoint, Endpoint::free);
}

TEST(Target, TakesNothingElseForFree) {
  for (const char* path : {"/v1/images/generations", "/v1/batches", "/v1/messages/batches", "/api/generate",
                           "/v1/responses/resp_1", "/v1beta/models/gemini:batchGenerateContent"}) {
    EXPECT_EQ(target_of("POST", path).endpoint, Endpoint::unknown) << path;
  }
  EXPECT_EQ(target_of("GET", "/v1/realtime").endpoint, Endpoint::unknown);
  EXPECT_EQ(target_of("PUT", "/v1/chat/completions").endpoint, Endpoint::unknown);
}

TEST(Target, DistrustsAPathThatAProviderMightReadAsAnother) {
  for (const std::string start :
       {"/v1/batches;", "/v1/batches#", "/v1/batches%3F", "/v1/x/..", "/v1//x", "/v1\\x"}) {
    const auto target = target_of("POST", start + "/messages/count_tokens");
    EXPECT_TRUE(target.ambiguous) << start;
    EXPECT_EQ(target.endpoint, Endpoint::unknown) << start;
  }
  EXPECT_EQ(target_of("POST", "//v1/messages").endpoint, Endpoint::messages);
  EXPECT_EQ(target_of("GET", "/v1/models/org%2Fmodel").endpoint, Endpoint::free);
}

TEST(Request, AzuresDeploymentOverridesTheBodysModel) {
  const auto target = target_of("POST", "/openai/deployments/dear/chat/completions");
  EXPECT_EQ(read_request(target, R"({"model":"cheap"})").model, "dear");
}

TEST(Request, EstimatesFourBytesATokenAndBoundsAtOne) {
  const auto request = chat(R"("messages":[{"role":"user","content":")" + std::string(400, 'a') + R"("}])");
  EXPECT_NEAR(request.likely_input, 104, 2);
  EXPECT_GT(request.input_bound.value(), 420);
  EXPECT_LT(request.input_bound.value(), 520);
}

TEST(Request, CountsEachTokenIdOfAPrompt) {
  const auto request = read_request({Endpoint::embeddings}, R"({"input":[[1,2,3],[4,5,6,7,8]]})");
  EXPECT_EQ(request.likely_input, 8);
  EXPECT_EQ(request.prompts, 2);
  EXPECT_EQ(request.choices, 0);
}

TEST(Request, TheCapIsTheLargestCapField) {
  EXPECT_EQ(chat(R"("max_tokens":10,"max_completion_tokens":500)").output_cap, 500);
  EXPECT_EQ(chat(R"("max_tokens":700,"max_completion_tokens":500)").output_cap, 700);
  EXPECT_EQ(chat(R"("max_tokens":10,"n_predict":900)").output_cap, 900);
  EXPECT_EQ(chat(R"("max_tokens":1e3,"max_completion_tokens":null)").output_cap, 1000);
  EXPECT_EQ(chat(R"("max_tokens":1e300)").output_cap, std::int64_t{1} << 40);
}

TEST(Request, ACapThatAProviderMayIgnoreIsNoCap) {
  for (const char* fields : {R"("max_tokens":-1)", R"("max_tokens":0)", R"("max_output_tokens":5)",
                             R"("max_tokens":5,"n_predict":-1)", R"("metadata":{"max_tokens":5})"}) {
    EXPECT_EQ(chat(fields).output_cap, std::nullopt) << fields;
  }
  EXPECT_EQ(read_request({Endpoint::responses}, R"({"max_tokens":5})").output_cap, std::nullopt);
  EXPECT_EQ(read_request({Endpoint::messages}, R"({"max_tokens":0})").output_cap, 0);
}

TEST(Request, ResponsesMultiplyByPrompts) {
  EXPECT_EQ(chat(R"("n":4)").choices, 4);
  EXPECT_EQ(read_request({Endpoint::completions}, R"({"prompt":["a","b","c"],"n":2,"best_of":5})").choices,
            15);
  EXPECT_EQ(read_request({Endpoint::completions}, R"({"prompt":[1,2,3],"n":2})").choices, 2);
}

TEST(Request, RefusesAFieldThatProvidersCouldReadDifferently) {
  const auto refused_as = [](const char* cause) { return ThrowsMessage<BadRequest>(HasSubstr(cause)); };
  EXPECT_THAT([] { chat(R"("model":"dear")"); }, refused_as("given twice"));
  EXPECT_THAT([] { chat(R"("mod\u0065l":"dear")"); }, refused_as("given twice"));
  EXPECT_THAT([] { chat(R"("max_tokens":null,"max\u005ftokens":9)"); }, refused_as("given twice"));
  EXPECT_THAT([] { chat(R"("Model":"dear")"); }, refused_as("must be spelt"));
  EXPECT_THAT([] { chat(R"("max_to\u212aens":9)"); }, refused_as("not ASCII"));
  EXPECT_THAT([] { chat(R"("n":"100")"); }, refused_as("must be a number"));
  EXPECT_THAT([] { chat(R"("stream":"true")"); }, refused_as("true or false"));
  EXPECT_THAT([] { chat(R"("stream_options":{"include_usage":true,"include_usage":false})"); },
              refused_as("given twice"));
}

TEST(Request, RefusesWhatIsNotOneJsonObject) {
  const std::string deep = R"({"messages":)" + std::string(5000, '[') + std::string(5000, ']') + "}";
  for (const std::string& body : std::vector<std::string>{
           "", " ", "[]", "7", "{", R"({"model":"m")", "{}{}", R"({"a":1} x)", R"({"a":[1,}})",
           R"({"a":["b":"c"}]})", R"({"stream_options":{"a":"b":1}}})", "\"\xff\"", deep}) {
    EXPECT_THROW(read_request({Endpoint::chat}, body), BadRequest) << body.substr(0, 40);
  }
}

TEST(Request, AcceptsHalfASurrogatePairInText) {
  EXPECT_TRUE(chat(R"("messages":[{"content":"cut \ud83d"}])").input_bound);
}

TEST(Request, AnImageIsCountedAndItsBytesAreNot) {
  const std::string data(200'000, 'A');
  for (const auto& request : {
           with_part(R"({"type":"image_url","image_url":{"url":")" + data + R"("}})"),
           with_part(R"({"image_url":")" + data + R"("})"),
           with_part(R"({"source":{"data":")" + data + R"(","type":"base64"},"type":"image"})",
                     Endpoint::messages),
           with_part(R"({"type":"image","source":{"type":"url","url":"u"}})", Endpoint::messages),
           with_part(R"({"type":"input_image","image_url":")" + data + R"("})", Endpoint::responses),
           with_part(R"({"type":"input_image","file_id":"f"})", Endpoint::responses),
       }) {
    EXPECT_NEAR(request.likely_input, 1000, 20);
    EXPECT_EQ(request.images, 1);
    EXPECT_LT(request.input_bound.value(), 200);
  }
}

TEST(Request, TextThatPosesAsAnImageIsStillBounded) {
  const std::string text(200'000, 'a');
  for (const std::string& part : {
           R"({"type":"image","text":")" + text + R"("})",
           R"({"type":"image","tool_calls":[{"arguments":")" + text + R"("}]})",
           R"({"type":"image","source":{"type":"base64","type":"text","data":")" + text + R"("}})",
           R"({"type":"image","source":{"type":"base64","data":")" + text + R"("},"type":"document"})",
       }) {
    EXPECT_GT(with_part(part).input_bound.value_or(max_token_count), 200'000) << part.substr(0, 60);
  }
}

TEST(Request, ReasoningThatIsSentBackInlineIsBoundedByItsSize) {
  const auto bound = [](const std::string& item) {
    return read_request({Endpoint::responses}, R"({"input":[)" + item + "]}").input_bound;
  };
  const std::string blob(4000, 'A');
  EXPECT_NEAR(
      bound(R"({"type":"reasoning","id":"r","summary":[],"encrypted_content":")" + blob + R"("})").value(),
      4100, 50);
  EXPECT_EQ(bound(R"({"type":"reasoning","id":"r","summary":[],"encrypted_content":null})"), std::nullopt);
}

TEST(Request, AudioAndFilesAreNotSizedAsTextAndHaveNoBound) {
  const std::string data(2'000'000, 'A');
  for (const auto& request : {
           with_part(R"({"input_audio":{"data":")" + data + R"("}})"),
           with_part(R"({"file":{"file_data":")" + data + R"("},"type":"file"})"),
           with_part(R"({"type":"document","source":{"data":")" + data + R"(","type":"base64"}})",
                     Endpoint::messages),
           with_part(R"({"type":"document","source":{"type":"url","url":"u"}})", Endpoint::messages),
           with_part(R"({"type":"input_file","file_url":"u"})", Endpoint::responses),
           with_part(R"({"id":"msg_1"})", Endpoint::responses),
       }) {
    EXPECT_NEAR(request.likely_input, 1000, 20);
    EXPECT_EQ(request.input_bound, std::nullopt);
  }
}

TEST(Request, EarlierResponsesHaveNoBound) {
  for (const char* body :
       {R"({"previous_response_id":"r"})", R"({"conversation":"c"})", R"({"prompt":{"id":"p"}})"}) {
    EXPECT_EQ(read_request({Endpoint::responses}, body).input_bound, std::nullopt) << body;
  }
  EXPECT_TRUE(read_request({Endpoint::responses}, R"({"previous_response_id":null})").input_bound);
}

TEST(Request, ATurnThatAnthropicHasKeptHasNoBound) {
  EXPECT_FALSE(chat(R"("thread":{"type":"continue","previous_message_id":"m"})").input_bound);
  EXPECT_FALSE(chat(R"("resumption":{"token":"t","type":"enabled"})").input_bound);
  EXPECT_TRUE(chat(R"("thread":{"type":"create"},"resumption":{"type":"enabled","token":null})").input_bound);
}

TEST(Request, TextThatClaimsToBeMediaIsStillSized) {
  const auto text = std::string(400'000, 'a');
  EXPECT_GT(chat(R"("messages":[{"type":"file","content":")" + text + R"("}])").likely_input, 100'000);
  EXPECT_GT(with_part(R"({"type":"url","text":")" + text + R"(","type":"text"})").likely_input, 100'000);
}

TEST(Request, KnowsWhenTheProviderMayCompactIt) {
  EXPECT_TRUE(
      chat(
          R"("context_management":{"edits":[{"type":"clear_thinking_20251015"},{"type":"compact_20260112"}]})")
          .compacts);
  EXPECT_TRUE(chat(R"("context_management":[{"compact_threshold":1000,"type":"\u0063ompaction"}])").compacts);
  EXPECT_FALSE(
      chat(R"("context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]})").compacts);
  EXPECT_FALSE(chat(R"("compaction":{"type":"summarize"})").compacts);
}

TEST(Request, KnowsHowItAsksToBeServedAndCached) {
  EXPECT_EQ(chat(R"("service_tier":"Priority","speed":"fast","inference_geo":"us")").service,
            (Service{"priority", "fast", "us"}));
  EXPECT_FALSE(with_part(R"({"text":"cache_control"})").cache_write);
  const auto brief = with_part(R"({"text":"a","cache_control":{"type":"ephemeral"}})");
  EXPECT_TRUE(brief.cache_write && !brief.cache_write_1h);
  for (const char* fields : {R"("cache_control":{"ttl":"1h"})", R"("tools":[{"cache_control":{"ttl":"1h"}}])",
                             R"("system":[{"cache_control":{"ttl":"1h"}}])"}) {
    EXPECT_TRUE(chat(fields).cache_write_1h) << fields;
  }
}

TEST(Request, AToolsArgumentsAndSchemaAreText) {
  EXPECT_TRUE(with_part(R"({"type":"tool_use","input":{"type":"file","image_url":"x"}})").input_bound);
  const auto request =
      chat(R"("tools":[{"type":"function","function":{"parameters":{"file_id":{"type":"url"}}}}])");
  EXPECT_GT(request.input_bound.value(), 600);
  EXPECT_TRUE(request.provider_tools.empty());
}

TEST(Request, FindsTheToolsThatTheProviderRunsWhereverTheyAreDeclared) {
  for (
      const char* fields :
      {R"("tools":[{"type":"web_search_20250305"}])", R"("tools":[{"type":"web_search_preview"}])",
       R"("tools":[{"type":"namespace","tools":[{"type":"web_search"}]}])", R"("web_search_options":{})",
       R"("input":[{"tools":[{"type":"web_search"}],"type":"additional_tools"}])",
       R"("messages":[{"content":[{"type":"tool_addition","tool":{"definition":{"type":"web_search_20260209"}}}]}])",
       R"("plugins":[{"id":"response-healing"},{"id":"web"}])", R"("enable_search":true)"}) {
    EXPECT_THAT(chat(fields).provider_tools,
                testing::ElementsAre(testing::Field(&ProviderTool::name, "web_search")))
        << fields;
  }
  EXPECT_EQ(
      chat(R"("tools":[{"type":"shell","environment":{"type":"container_auto"}}])").provider_tools.at(0).name,
      "code_execution");
  EXPECT_EQ(chat(R"("tools":[{"type":"tool_search"}])").provider_tools.at(0).name, "tool_search");
  const auto advisor =
      chat(R"("tools":[{"model":"dear","max_uses":2,"type":"advisor_20260301"}])").provider_tools.at(0);
  EXPECT_EQ(advisor.model, "dear");
  EXPECT_EQ(advisor.max_uses, 2);
  EXPECT_THROW(chat(R"("tools":[{"type":"advisor_20260301","model":"dear","model":"m"}])"), BadRequest);
  EXPECT_THROW(chat(R"("tools":[{"type":"web_search","type":"function"}])"), BadRequest);
}

TEST(Request, ToolsThatTheClientRunsCostOnlyTokens) {
  for (
      const char* fields :
      {R"("tools":[{"type":"bash_20250124"},{"name":"f"}],"mcp_servers":[],"enable_search":false)",
       R"("tools":[{"type":"browser_toolset_20260801"},{"type":"wait_20261101"}])",
       R"("tools":[{"execution":"client","type":"tool_search"},{"type":"shell","environment":{"type":"local"}}])",
       R"("input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"custom","format":{"type":"file"}}]}]}])"}) {
    EXPECT_TRUE(chat(fields).provider_tools.empty()) << fields;
    EXPECT_TRUE(chat(fields).input_bound) << fields;
  }
}

TEST(Request, AsksForUsageAndChangesNothingElse) {
  EXPECT_EQ(asking_for_usage("{ \"stream\" : true, \"t\":1.50 }\n"),
            "{ \"stream\" : true, \"t\":1.50 ,\"stream_options\":{\"include_usage\":true}}\n");
  EXPECT_EQ(asking_for_usage(R"({"stream_options":null,"stream":true})"),
            R"({"stream_options":{"include_usage":true},"stream":true})");
  EXPECT_EQ(asking_for_usage(R"({"stream":true,"stream_options":{ }})"),
            R"({"stream":true,"stream_options":{"include_usage":true }})");
  EXPECT_EQ(asking_for_usage(R"({"stream":true,"stream_options":{"x":1}})"),
            R"({"stream":true,"stream_options":{"include_usage":true,"x":1}})");
  EXPECT_EQ(asking_for_usage(R"({"stream":true,"stream_options":{"x":1,"include_usage":false,"y":2}})"),
            R"({"stream":true,"stream_options":{"x":1,"include_usage":true,"y":2}})");
}

TEST(Request, AsksForUsageOnlyWhereItMust) {
  EXPECT_FALSE(chat(R"("stream":false)").usage_edit);
  EXPECT_FALSE(chat(R"("stream":true,"stream_options":{"include_usage":true})").usage_edit);
  EXPECT_FALSE(read_request({Endpoint::responses}, R"({"stream":true})").usage_edit);
  EXPECT_FALSE(read_request({Endpoint::messages}, R"({"stream":true})").usage_edit);
}

TEST(Request, NamesItsFallbacks) {
  EXPECT_THAT(chat(R"("models":["a"],"fallbacks":[{"model":"b"},{"model":"c","model":"d"},["e"]])").fallbacks,
              testing::ElementsAre("a", "b", "", ""));
  EXPECT_THAT(chat(R"("fallbacks":"default")").fallbacks, testing::ElementsAre(""));
}

TEST(Request, KnowsItsMedia) {
  EXPECT_TRUE(with_part(R"({"type":"input_audio","input_audio":{"data":"AA"}})").media.audio_input);
  EXPECT_EQ(with_part(R"({"type":"image_url","image_url":{"url":"u"}})").media,
            Media<bool>{.image_input = true});
  EXPECT_EQ(chat(R"("modalities":["text","audio"])").media, Media<bool>{.audio_output = true});
  EXPECT_EQ(chat(R"("modalities":["IMAGE"])").media, Media<bool>{.image_output = true});
}

TEST(Request, HugeNumbersAndLoneSurrogatesAreReadAndHideNothing) {
  const Request request = chat(R"("seed":123456789012345678901234567890,"metadata":{"\ud83d":"\ude00"},)"
                               R"("messages":[{"content":"cut \ud83d"}],"max_tokens":7)");
  EXPECT_EQ(request.output_cap, 7);
  EXPECT_TRUE(request.input_bound);
  EXPECT_FALSE(with_part(R"({"image_url\ud800":"u"})").input_bound);
  EXPECT_GT(chat(R"("max_tokens":123456789012345678901234567890)").output_cap, 1'000'000'000);
  EXPECT_THROW(chat(R"("max_tokens\ud800":9)"), BadRequest);
}

TEST(Target, NotesWhereEachFieldBeginsUnlessThereAreTooMany) {
  const Request few = chat(R"( "a":{"b":1},"n":null)");
  EXPECT_THAT(std::vector(few.field_offsets.all().begin(), few.field_offsets.all().end()),
              testing::ElementsAre(1, 14, 26));
  std::string many = R"("a":1)";
  for (int i = 0; i < 40; ++i) many += R"(,"a":1)";
  EXPECT_TRUE(chat(many).field_offsets.all().empty());
}

}  // namespace
}  // namespace penstock::llm
