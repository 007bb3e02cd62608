#include "checkpoint/config.h"

#include "checkpoint/quantization_config.h"
#include "checkpoint/scratch_folder.h"

namespace ballast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Config, ReadsAByteOrderMarkAndCarriageReturns) {
  Faults faults;
  EXPECT_EQ(Config("\xef\xbb\xbf{\r\n\"a\": 3\r\n}\r\n", "config.json", faults).integer("a", {1, 9}), 3);
  EXPECT_THAT(faults.lines(), IsEmpty());
}

TEST(Config, FindsOtherSpellingsAndTakesNullAsAbsent) {
  Faults faults;
  const Config config(R"({"num_experts":null,"n_routed_experts":8.0,"rope_scaling":{},
                          "rope_parameters":{"type":"yarn"},"a":null})",
                      "config.json", faults);
  EXPECT_EQ(config.integer("num_experts", {1, 9}), 8);
  EXPECT_EQ(config.section("rope_scaling").text("rope_type"), "yarn");
  EXPECT_TRUE(config.flag("a", true));
  EXPECT_THAT(faults.lines(), IsEmpty());
}

TEST(Config, RecordsEveryBadValueUnderItsOwnSpelling) {
  Faults faults;
  const Config config(R"({"moe_k":1e99,"b":{"c":"\n"},"d":[1,2.5],"e":0})", "f", faults);
  config.integer("num_experts_per_tok", {1, 9});
  config.section("b").flag("c", false);
  config.integers("d", {0, 9});
  config.positive("e");
  config.text("g");
  EXPECT_FALSE(config.usable());
  EXPECT_THAT(faults.lines(),
              ElementsAre("f: moe_k is 1e+99, but it must be a whole number from 1 to 9",
                          R"(f: b.c is "\n", but it must be true or false)",
                          "f: d is [1,2.5], but it must be a list of whole numbers from 0 to 9",
                          "f: e is 0, but it must be a number from 1e-30 to 1e+30",
                          "f: g is missing, but it must be a string"));
}

TEST(Config, RefusesWhatIsNoConfig) {
  const ScratchFolder folder;
  Faults faults;
  const auto reading = [&](const std::string& text) {
    return [&, text] { Config::read(folder.write("config.json", text), faults); };
  };
  EXPECT_THAT(reading(""), fails_with("config.json: is not valid JSON"));
  EXPECT_THAT(reading("{\n\"a\":1,}"), fails_with("line 2"));
  EXPECT_THAT(reading("{\"a\":1e999}"), fails_with("is not valid JSON"));
  EXPECT_THAT(reading("3"), fails_with("is not a JSON object"));
  EXPECT_THAT(reading("{\"a\":" + std::string(1'000'000, '[')), fails_with("nests deeper"));
  resize_file(folder.path() / "config.json", 1ULL << 32);
  EXPECT_THAT([&] { Config::read(folder.path() / "config.json", faults); }, fails_with("over the limit"));
}

QuantizationConfig quantization(const std::string& keys, Faults& faults) {
  return read_quantization_config(Config(R"({"quantization_config":{)" + keys + "}}", "f", faults));
}

std::string compressed(const std::string& weights) {
  return R"("quant_method":"compressed-tensors","config_groups":{"g":{"weights":{)" + weights + "}}}";
}

TEST(QuantizationConfig, AcceptsEachFp8Form) {
  const std::vector<std::pair<std::string, ScaleForm>> cases{
      {R"("quant_method":"fp8","weight_block_size":[128,128])", ScaleForm::block},
      {R"("quant_method":"fp8","activation_scheme":"static")", ScaleForm::tensor},
      {R"("quantization":"block_wise_fp8")", ScaleForm::block},
      {R"("quantization":"mix_quant","moe_quant_type":"block_wise_fp8")", ScaleForm::block},
      {compressed(R"("type":"float","strategy":"channel")"), ScaleForm::channel},
      {compressed(R"("type":"float","strategy":"tensor")"), ScaleForm::tensor},
      {compressed(R"("type":"float","strategy":"block","block_structure":[128,128])"), ScaleForm::block},
  };
  for (const auto& [keys, form] : cases) {
    Faults faults;
    EXPECT_THAT(quantization(keys, faults).forms, ElementsAre(form)) << keys;
    EXPECT_THAT(faults.lines(), IsEmpty());
  }
}

TEST(QuantizationConfig, NotesASettingForTheCache) {
  Faults faults;
  EXPECT_THAT(
      quantization(R"("quantization":"mix_quant","kv_cache_quant_type":"float8_e4m3fn")", faults).notes,
      ElementsAre(HasSubstr("kv_cache_quant_type")));
  EXPECT_THAT(
      quantization(R"("quant_method":"compressed-tensors","kv_cache_scheme":{"num_bits":8})", faults).notes,
      ElementsAre(HasSubstr("kv_cache_scheme")));
  EXPECT_THAT(faults.lines(), IsEmpty());
}

TEST(QuantizationConfig, RefusesAllElseByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("bits":4)", "quantization_config.quant_method is missing"},
      {R"("quant_method":"awq")", R"(quant_method is "awq")"},
      {R"("quant_method":"fp8","fmt":"e5m2")", R"(fmt is "e5m2")"},
      {R"("quant_method":"fp8","weight_block_size":[64,64])", "weight_block_size is [64,64]"},
      {R"("quantization":"tensor_wise_fp8")", R"(quantization is "tensor_wise_fp8")"},
      {R"("quantization":"mix_quant","moe_quant_type":"w4a8")", R"(moe_quant_type is "w4a8")"},
      {compressed(R"("type":"int")"), R"(config_groups.g.weights.type is "int")"},
      {compressed(R"("num_bits":4)"), "num_bits is 4"},
      {compressed(R"("symmetric":false)"), "symmetric is false"},
      {compressed(R"("strategy":"group")"), R"(strategy is "group")"},
      {compressed("") + R"(,"transform_config":{"a":1})", "transform_config is"},
      {compressed("") + R"(,"sparsity_config":{"format":"sparse-24-bitmask"})", "sparse-24-bitmask"},
  };
  for (const auto& [keys, message] : cases) {
    Faults faults;
    EXPECT_FALSE(quantization(keys, faults).supported) << keys;
    EXPECT_THAT(faults.lines(), ElementsAre(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace ballast
