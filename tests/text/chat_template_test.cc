#include "text/model_folder.h"

namespace ballast {
namespace {

constexpr const char* kHello = R"({"messages": [{"role": "user", "content": "Hi"}]})";
constexpr const char* kListing = "{% for m in messages %}{{ m.role }}={{ m.content }};{% endfor %}";

std::string render(const std::string& source, const std::string& request = kHello) {
  return ModelFolder().with("chat_template.jinja", source).load().render_chat(request);
}

std::string list(const std::string& messages) {
  return render(kListing, R"({"messages": [)" + messages + "]}");
}

TEST(ChatTemplate, IsFoundInEachOfItsPlacesInOrder) {
  const ModelFolder folder;
  folder.with("tokenizer_config.json", "{}");
  const auto rendered = [&] { return folder.load().render_chat(kHello); };
  EXPECT_THAT(rendered, fails_with("--chat-template"));

  folder.with("chat_template.json", R"({"chat_template": "json"})");
  EXPECT_EQ(rendered(), "json");
  folder.with("tokenizer_config.json", R"({"chat_template": [{"name": "tool_use", "template": "tools"},
                                                             {"name": "default", "template": "named"}]})");
  EXPECT_EQ(rendered(), "named");
  folder.with("chat_template.jinja", "file");
  EXPECT_EQ(rendered(), "file");
  folder.with("mine.txt", "override");
  EXPECT_EQ(ModelText(folder.path(), {folder.path() / "mine.txt"}).render_chat(kHello), "override");
  EXPECT_THAT([&] { ModelText(folder.path(), {"absent.jinja"}); }, fails_with("cannot read absent.jinja"));
}

TEST(ChatTemplate, SpeaksTheDialectOfTransformers) {
  EXPECT_EQ(render("  {% if true %}\nA\n  {% endif %}\nB\n"), "A\nB");
  EXPECT_EQ(render("{% for i in [1, 2, 3] %}{% if i == 3 %}{% break %}{% endif %}{{ i }}{% endfor %}"), "12");
  EXPECT_EQ(render("{% generation %}{{ messages[0].content }}{% endgeneration %}"), "Hi");
  EXPECT_EQ(render("{{ strftime_now('%Y') | length }}"), "4");
  EXPECT_EQ(render("{{ bos_token }}{{ eos_token }} {{ tools }} {{ add_generation_prompt }}"),
            "<s></s> None True");
}

TEST(ChatTemplate, PrintsJsonAsItWasSent) {
  const std::string request = R"({"messages": [], "chat_template_kwargs": {"data": {"z": "<é>", "a": 1.0}}})";
  EXPECT_EQ(render("{{ data | tojson }}", request), R"({"z": "<é>", "a": 1.0})");
}

TEST(ChatTemplate, ByteOrderMarkAndCrlfChangeNothing) {
  EXPECT_EQ(render("\uFEFF{% if true %}\r\nA\r\n{{ 'b\r\nc' }}{% endif %}\r\n"), "A\nb\nc");
}

TEST(ChatTemplate, ReportsItsOwnComplaintsAndFaults) {
  EXPECT_THAT([] { render("{{ raise_exception('roles must alternate') }}"); },
              fails_with("roles must alternate"));
  EXPECT_THAT([] { render("\n{% if %}"); }, fails_with("chat_template.jinja, line 2"));
}

TEST(ChatTemplate, RunsInASandbox) {
  EXPECT_THAT([] { render("{{ messages.__class__.__name__ }}"); }, fails_with("unsafe"));
  EXPECT_THAT([] { render("{{ messages.append(1) }}"); }, fails_with("unsafe"));
}

TEST(Conversation, JoinsTextParts) {
  EXPECT_EQ(
      list(R"({"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
                    {"role": "assistant", "content": null})"),
      "user=a\nb;assistant=;");
}

TEST(Conversation, DeveloperIsSystemUnlessTheTemplateKnowsIt) {
  const std::string request = R"({"messages": [{"role": "developer", "content": "a"}]})";
  EXPECT_EQ(render(kListing, request), "system=a;");
  EXPECT_EQ(render("{{ messages[0].role == 'developer' }}", request), "True");
}

TEST(Conversation, NamesTheFieldAtFault) {
  EXPECT_THAT([] { list("1"); }, fails_with("'messages[0]' must be an object"));
  EXPECT_THAT([] { list(R"({"role": "usr", "content": "a"})"); }, fails_with("'messages[0].role'"));
  EXPECT_THAT([] { list(R"({"role": "user"})"); }, fails_with("'messages[0].content'"));
  EXPECT_THAT([] { list(R"({"role": "user", "content": [{"type": "image_url"}]})"); },
              fails_with("image_url"));
  EXPECT_THAT([] { render("", R"({"messages": [], "chat_template_kwargs": {"messages": []}})"); },
              fails_with("'chat_template_kwargs'"));
}

}  // namespace
}  // namespace ballast
