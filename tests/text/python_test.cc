#include <csignal>
#include <future>

#include "text/model_folder.h"

namespace ballast {
namespace {

// The interpreter starts once a process, so these run in a new one.
class PythonDeathTest : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

void load_then_interrupt() {
  std::signal(SIGINT, SIG_DFL);
  const ModelText text(kTokenizers / "byte_level");
  std::raise(SIGINT);
}

TEST_F(PythonDeathTest, LeavesSigintAlone) {
  EXPECT_EXIT(load_then_interrupt(), testing::KilledBySignal(SIGINT), "");
}

void load_among_foreign_modules() {
  {
    const ModelFolder folder;
    folder.with("jinja2.py", "raise SystemExit");
    std::filesystem::current_path(folder.path());
    for (const char* name : {"PYTHONPATH", "PYTHONHOME", "PATH"}) setenv(name, folder.path().c_str(), 1);
    folder.load();
  }
  std::_Exit(0);
}

TEST_F(PythonDeathTest, IgnoresOtherPythonsAndTheWorkingFolder) {
  EXPECT_EXIT(load_among_foreign_modules(), testing::ExitedWithCode(0), "");
}

TEST(Python, ServesAnyThread) {
  const ModelText text = std::async(std::launch::async, [] { return ModelFolder().load(); }).get();
  const auto encode = [&] { return text.encode("Hello world", false); };
  auto one = std::async(std::launch::async, encode);
  auto other = std::async(std::launch::async, encode);
  EXPECT_EQ(one.get(), encode());
  EXPECT_EQ(other.get(), encode());
}

}  // namespace
}  // namespace ballast
