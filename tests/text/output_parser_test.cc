#include "text/output_parser.h"

#include <gmock/gmock.h>

#include <random>

#include "text/parsed_reply.h"

namespace ballast {
namespace {

using enum OutputParser::Reasoning;

struct Case {
  const char* format;
  std::string text;
  std::string expected;  // see parse_reply()
  OutputParser::Reasoning reasoning = possible;
};

const std::vector<Case> kCases{
    {"hermes", " plain, with space and a <tool \n", "| plain, with space and a <tool \n"},
    {"hermes", "<think>\nhm 世界\n</think>\n\nYes <think> no.\n", "hm 世界|Yes <think> no."},
    {"hermes", "so </thin\n</think>A", "so </thin|A", begun},
    {"hermes", "<think>cut sho", "cut sho|"},
    {"hermes", "<think>a</think>", "|<think>a</think>", none},
    {"hermes", "<think><tool_call></think>", "<tool_call>|"},
    {"hermes",
     "Sure.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": \"}</tool_call>\\\"\", \"b\": "
     "[{}]}}\n</tool_call>\n"
     "<tool_call>{\"name\":\"g\"}</tool_call>",
     "|Sure.|f {\"a\": \"}</tool_call>\\\"\", \"b\": [{}]}|g {}"},
    {"hermes", R"(<tool_call>{"arguments": {"a": 1}, "name": "f"}</tool_call> Done)", R"(|Done|f {"a":1})"},
    {"hermes", R"(<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call>)", R"(||f {"a": 1})"},
    {"hermes", R"(<tool_call>{"name": "f", "arguments": {"a": 1}</tool_call>)", R"(||f {"a": 1})"},
    {"hermes", R"(<tool_call>{"name": "f", "arguments": {"a": "cut)", R"(||f {"a": "cut)"},
    {"hermes", "Use <tool_call> tags", "|Use <tool_call> tags"},
    {"hermes", R"(<tool_call>{"nam": 1}</tool_call>)", R"(|<tool_call>{"nam": 1}</tool_call>)"},
    {"ernie", "hm\n</think>\n\n<response>\nYes\n</response>\n", "hm|Yes", begun},
    {"ernie", "hm\n</think>\n\n\n<tool_call>\n{\"name\": \"f\", \"arguments\": {}}\n</tool_call>\n",
     "hm||f {}", begun},
    {"deepseek_v3",
     "Ok<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n{\"a\": "
     "\"```\"}\n```<｜tool▁call▁end｜>\n"
     "<｜tool▁call▁begin｜>function<｜tool▁sep｜>g\n```json\n{}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
     "|Ok|f {\"a\": \"```\"}|g {}"},
    {"deepseek_v31",
     R"(<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{"a": 1}<｜tool▁call▁end｜><｜tool▁calls▁end｜>)",
     R"(||f {"a": 1})"},
    {"glm",
     "\n<think>hm</think>\nOk\n<tool_call>f\n<arg_key>text</arg_key>\n<arg_value>12 "
     "\"é\"\n</arg_value>\n<arg_key>n</arg_key>"
     "<arg_value>[12]</arg_value><arg_key>x</arg_key><arg_value>a "
     "b</arg_value>\n</tool_call>\n<tool_call>g\n</tool_call>",
     R"(hm|Ok|f {"text": "12 \"é\"\n", "n": [12], "x": "a b"}|g {})"},
    {"mistral",
     R"([TOOL_CALLS] [{"name": "f", "arguments": {"a": 1}, "id": "abcdefghi"}, {"name": "g", "arguments": {}}])",
     R"(||f {"a": 1}|g {})"},
    {"mistral_v11", R"([TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]g[ARGS]{})", R"(||f {"a": 1}|g {})"},
    {"glm",
     "<tool_call>f<arg_key>zip</arg_key><arg_value>12</arg_value><arg_key>zip</arg_key><arg_value>null</"
     "arg_value></tool_call>",
     R"(||f {"zip": "12", "zip": null})"},
    {"hermes", R"(<tool_call>{"name": "f", "arguments": {"a": 1</tool_call>Done)", R"(|Done|f {"a": 1)"},
    {"hermes", R"(<tool_call>{"name": "f", "arguments": {}} </too)", "||f {}"},
    {"granite", R"(<tool_call>[{"arguments": {"a": 1}, "name": "f"}])", R"(||f {"a":1})"},
    {"granite", R"(<|tool_call|>[{"name": "f", "parameters": {"a": 1}}] [1])", R"(|[1]|f {"a": 1})"},
};

TEST(OutputParser, GivesTheSamePartsHoweverTheTextIsCut) {
  std::mt19937 random(1);
  for (const auto& [name, text, expected, reasoning] : kCases) {
    const CallFormat& format = *find_call_format(name);
    EXPECT_EQ(parse_reply(format, reasoning, text, [](size_t) { return true; }), expected);
    for (size_t cut = 0; cut <= text.size(); ++cut) {
      ASSERT_EQ(parse_reply(format, reasoning, text, [&](size_t at) { return at == cut; }), expected) << cut;
      ASSERT_EQ(parse_reply(format, reasoning, text, [&](size_t) { return random() % 4 == 0; }), expected);
    }
  }
}

TEST(OutputParser, StreamsArgumentsAndStopsAfterOneCallIfAsked) {
  OutputParser parser({.calls = {.format = find_call_format("granite"), .stops_after_one = true}});
  ReplyDelta delta;
  parser.add(R"(<|tool_call|>[{"name": "f", "arguments": {"a": "lo)", delta);
  ASSERT_EQ(delta.calls.size(), 1);
  EXPECT_EQ(delta.calls[0].arguments, R"({"a": "lo)");
  EXPECT_FALSE(parser.is_satisfied());
  parser.add(R"(ng"}}, {"name": "g"}])", delta);
  parser.finish(delta);
  EXPECT_TRUE(parser.is_satisfied());
  EXPECT_EQ(delta.calls.size(), 1);
}

TEST(OutputFormat, IsToldByTheTemplate) {
  for (const auto& [source, name] : {std::pair("<tool_call>", "hermes"),
                                     {"<tool_call><arg_key>", "glm"},
                                     {"<response><tool_call>", "ernie"},
                                     {"<｜tool▁calls▁begin｜>```json", "deepseek_v3"},
                                     {"[TOOL_CALLS]", "mistral"},
                                     {"<|tool_call|>", "granite"},
                                     {"<tool_call><function=", "none"},
                                     {"", "none"}}) {
    EXPECT_EQ(OutputFormat::of_template(source).calls, find_call_format(name)) << source;
  }
}

}  // namespace
}  // namespace ballast
