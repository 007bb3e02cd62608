#include "checkpoint/binding.h"

#include "checkpoint/scratch_folder.h"

namespace ballast {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

const MatrixRef kGate{"model.layers.0.mlp.experts.1.gate_proj.weight", 130, 4};
const MatrixRef kUp{"model.layers.0.mlp.experts.1.up_proj.weight", 130, 4};
const std::vector<VectorRef> kVectors{{"model.norm.weight", 4}};

const TestTensor kStoredUp{kUp.name, "BF16", {130, 4}};
const TestTensor kStoredNorm{"model.norm.weight", "F32", {4}};
const TestTensor kCodes{kGate.name, "F8_E4M3", {130, 4}};
const std::string kScale = kGate.name + "_scale_inv";

std::vector<std::string> faults_of(const std::vector<TestTensor>& tensors,
                                   const std::set<ScaleForm>& forms = {ScaleForm::block}) {
  const ScratchFolder folder;
  folder.write("model.safetensors", shard_of(tensors));
  Faults faults;
  bind_parameters({{&kGate, &kUp}, kVectors, 2, {".layers.1."}}, TensorTable(folder.path(), faults), forms,
                  faults);
  return faults.lines();
}

TEST(Binding, ListsMissingMisshapenAndUnusedTensorsTogether) {
  EXPECT_THAT(
      faults_of({{kUp.name, "BF16", {4, 130}}, {"model.norm.weight", "I32", {4}}, {"other", "F32", {3}}}),
      ElementsAre(EndsWith("model.safetensors: tensor " + kGate.name + " is missing; wanted shape [130, 4]"),
                  EndsWith("model.safetensors: tensor " + kUp.name + " has shape [4, 130], wanted [130, 4]"),
                  HasSubstr("tensor model.norm.weight has dtype I32, wanted BF16"),
                  HasSubstr("model.safetensors: tensor other of shape [3] is no part of the model")));
}

TEST(Binding, PassesOverKnownExtras) {
  EXPECT_THAT(faults_of({{kGate.name, "F16", {130, 4}},
                         kStoredUp,
                         kStoredNorm,
                         {"model.layers.0.self_attn.k_scale", "F32", {}},
                         {"model.layers.0.mlp.shared_experts.up_proj.weight", "BF16", {0, 4}},
                         {"model.layers.1.eh_proj.weight", "F32", {2}},
                         {"model.mtp_block.0.mlp.up_gate_proj.weight", "F32", {2}}}),
              IsEmpty());
}

TEST(Binding, NeedsAFittingScaleForFp8AndNoneOtherwise) {
  const TestTensor scale{kScale, "F32", {2, 1}};
  EXPECT_THAT(faults_of({kCodes, scale, kStoredUp, kStoredNorm}), IsEmpty());
  EXPECT_THAT(faults_of({kCodes, kStoredUp, kStoredNorm}), ElementsAre(HasSubstr(kGate.name + "_scale")));
  for (const Shape& shape : {Shape{1, 2}, Shape{}, Shape{130, 1}, Shape{2, 1, 1, 1}}) {
    EXPECT_THAT(faults_of({kCodes, {kScale, "F32", shape}, kStoredUp, kStoredNorm}),
                ElementsAre(EndsWith(fmt::format("{} has shape {}, wanted [2, 1]", kScale, shape))));
  }
  EXPECT_THAT(faults_of({kCodes, {kScale, "U8", {2, 1}}, kStoredUp, kStoredNorm}),
              ElementsAre(HasSubstr(kScale + " has dtype U8")));
  EXPECT_THAT(faults_of({kCodes, scale, kStoredUp, kStoredNorm}, {}),
              ElementsAre(HasSubstr("no quantization_config")));
  EXPECT_THAT(faults_of({{kGate.name, "BF16", {130, 4}}, scale, kStoredUp, kStoredNorm}),
              ElementsAre(HasSubstr("has a scale, but is BF16")));
}

TEST(Binding, TakesIntegerLabelsForFloatsOnlyFromPaddle) {
  EXPECT_THAT(faults_of({{kGate.name, "I8", {130, 4}}, {kScale, "F32", {2, 1}}, kStoredUp, kStoredNorm}),
              ElementsAre(HasSubstr("has dtype I8")));
}

TEST(Binding, AcceptsEitherPrefixInEitherLayout) {
  for (const std::string prefix : {"model", "ernie"}) {
    const std::string expert = prefix + ".layers.0.mlp.experts.1.";
    const TestTensor norm{prefix + ".norm.weight", "BF16", {4}};
    EXPECT_THAT(faults_of({{expert + "up_gate_proj.weight", "U16", {4, 260}}, norm}), IsEmpty());
    EXPECT_THAT(faults_of({{expert + "gate_proj.weight", "BF16", {130, 4}},
                           {expert + "up_proj.weight", "BF16", {130, 4}},
                           norm}),
                IsEmpty());
  }
}

TEST(Binding, SpeaksOfAJoinedTensorOnceAndInItsOwnTerms) {
  EXPECT_THAT(faults_of({{"ernie.layers.0.mlp.experts.1.up_gate_proj.weight", "U16", {260, 4}}}),
              ElementsAre(EndsWith("experts.1.up_gate_proj.weight has shape [260, 4], wanted [4, 260]"),
                          HasSubstr("tensor ernie.norm.weight is missing")));
  EXPECT_THAT(faults_of({{"model.layers.0.mlp.experts.gate_up_proj", "BF16", {1, 260, 4}}, kStoredNorm}),
              ElementsAre(EndsWith("experts.gate_up_proj has shape [1, 260, 4], wanted [2, 260, 4]")));
}

}  // namespace
}  // namespace ballast
