#include "text/hub.h"

#include "text/model_folder.h"

namespace ballast {
namespace {

TEST(Hub, AFolderIsTakenAsItIs) { EXPECT_EQ(resolve_model(kTokenizers), kTokenizers); }

TEST(Hub, AMistypedPathIsCalledOne) {
  for (const std::string path : {"/no/such", "./nothing", "models/a/b", "~/model", "model/", ""}) {
    EXPECT_THAT([&] { resolve_model(path); }, fails_with("cannot open the model folder '" + path + "'"));
  }
  EXPECT_THAT([] { resolve_model(kTokenizers / "byte_level/tokenizer.json"); }, fails_with("is a file"));
}

}  // namespace
}  // namespace ballast
