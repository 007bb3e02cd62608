#include "text/model_folder.h"

namespace ballast {
namespace {

using testing::ElementsAre;

constexpr Token kTokenizersEnd = 1;

TEST(GenerationConfig, WithoutFilesSamplingIsPlain) {
  const ModelText text = ModelFolder().load();
  EXPECT_THAT(text.defaults(), testing::FieldsAre(1, 0, 1, 0, 1, std::nullopt));
  EXPECT_THAT(text.end_tokens(), ElementsAre(kTokenizersEnd));
}

TEST(GenerationConfig, GivesDefaultsWhateverDoSampleSays) {
  const ModelText text = ModelFolder()
                             .with("generation_config.json",
                                   "\uFEFF{\"do_sample\": false, \"temperature\": 0.5, \"top_k\": 20,\r\n"
                                   "\"top_p\": 0.75, \"min_p\": 0.25, \"repetition_penalty\": 1.5, "
                                   "\"max_new_tokens\": 9}")
                             .load();
  EXPECT_THAT(text.defaults(), testing::FieldsAre(0.5, 20, 0.75, 0.25, 1.5, 9));
}

TEST(GenerationConfig, EndTokensJoinTheTokenizersOwn) {
  const ModelFolder folder;
  folder.with("config.json", R"({"eos_token_id": 7})");
  EXPECT_THAT(folder.load().end_tokens(), ElementsAre(kTokenizersEnd, 7));
  folder.with("generation_config.json", R"({"eos_token_id": [9, 8, 1]})");
  EXPECT_THAT(folder.load().end_tokens(), ElementsAre(kTokenizersEnd, 8, 9));
}

TEST(GenerationConfig, NamesABadValue) {
  for (const std::string entry : {R"("temperature": "hot")", R"("top_p": 2)", R"("top_k": 0.5)",
                                  R"("eos_token_id": ["a"])", R"("temperature": NaN)"}) {
    const std::string key = entry.substr(1, entry.find(':') - 2);
    EXPECT_THAT([&] { ModelFolder().with("generation_config.json", "{" + entry + "}").load(); },
                fails_with("generation_config.json: '" + key + "' cannot be"));
  }
}

}  // namespace
}  // namespace ballast
