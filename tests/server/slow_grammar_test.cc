#include <Python.h>

#include <deque>

#include "server/scripted_server.h"
#include "text/python.h"

namespace ballast {
namespace {

bool run_python(const char* code) {
  bool succeeded = false;
  with_python([&] { succeeded = PyRun_SimpleString(code) == 0; });
  return succeeded;
}

// Compilations wait at a gate, which opens by itself only so that a failing test ends.
constexpr const char* kCloseGate = R"(
import threading
from ballast_text.grammars import Grammars
gate, arrivals, real_compile = threading.Event(), threading.Semaphore(0), Grammars.compile
def held_compile(*arguments):
    arrivals.release()
    gate.wait(120)
    gate.set()
    return real_compile(*arguments)
Grammars.compile = held_compile
)";

TEST(SlowGrammars, HoldUpNoRequestWithoutAConstraint) {
  ApiServer server({}, {Port{}});
  ModelText text(kTokenizers / "byte_level");
  ScriptedGenerator generator;
  ServedModel model = tiny_model(&generator);
  text.prepare_grammars(model.vocabulary_size);
  model.text = &text;
  server.attach(model);
  ASSERT_TRUE(run_python(kCloseGate));

  // Enough to take every thread for small bodies, and the one for large bodies.
  const std::string constrained = R"({"prompt":"a","guided_regex":"b"})";
  const std::string padding(100'000, ' ');
  std::deque<RawClient> held;
  while (held.size() < 4) held.emplace_back(server.port()).post("/v1/completions", constrained);
  held.emplace_back(server.port()).post("/v1/completions", constrained + padding);
  EXPECT_TRUE(run_python("assert all(arrivals.acquire(timeout=120) for _ in range(4))"));

  RawClient other(server.port());
  EXPECT_EQ(other.post("/tokenize", R"({"prompt":"a"})" + padding).receive().status, 200);
  other.post("/v1/completions", R"({"prompt":"a"})");
  generator.emit(0, spell("c"), Finish::length);
  EXPECT_EQ(other.receive().json()["choices"][0]["text"], "c");
  EXPECT_TRUE(run_python("assert not gate.is_set()"));

  EXPECT_TRUE(run_python("gate.set()"));
  for (size_t request = 1; request <= held.size(); ++request)
    generator.emit(request, spell("b"), Finish::length);
  for (RawClient& client : held) EXPECT_EQ(client.receive().status, 200);
  EXPECT_TRUE(run_python("Grammars.compile = real_compile"));
  server.stop();
}

}  // namespace
}  // namespace ballast
