// Serves a model's text with no model behind it: its one rank answers each step at once. So a client measures
// the front end alone. It runs until its standard input closes.
#include <iostream>
#include <map>

#include "base/log.h"
#include "deployment/deployment.h"
#include "server/api_server.h"

namespace ballast {
namespace {

void instant_rank(const RankAddress& address) try {
  using namespace std::chrono_literals;
  RankLink link(address);
  link.send(report::Hello{});
  link.send(report::Ready{});
  std::map<RequestId, int> remaining;
  while (true) {
    for (auto command = link.receive(remaining.empty() ? RankLink::kForever : 1ms); command;
         command = link.receive(0ms)) {
      if (const auto* submit = std::get_if<command::Submit>(&*command))
        remaining[submit->request] = submit->generation.max_tokens;
      if (const auto* cancel = std::get_if<command::Cancel>(&*command)) remaining.erase(cancel->request);
    }
    report::Tokens tokens;
    for (auto& [request, count] : remaining)
      tokens.entries.push_back(
          {request, {.chosen = {'a' + count % 26}, .finish = --count == 0 ? Finish::length : Finish::none}});
    std::erase_if(remaining, [](const auto& entry) { return entry.second == 0; });
    link.send(tokens);
  }
} catch (const std::exception&) {
  return;  // the front end has closed the link
}

}  // namespace
}  // namespace ballast

int main(int count, char** arguments) try {
  using namespace ballast;
  if (count != 2) fail("usage: front_end MODEL_FOLDER");
  Deployment deployment({}, arguments[1], {.in_threads = instant_rank});
  deployment.start();
  deployment.wait_until_ready();
  const ModelText text(arguments[1]);
  ApiServer api({}, {Port{}});
  api.attach({"front end", deployment.plan().max_model_len, deployment.model().program.vocabulary, &text,
              &deployment});
  std::cout << api.url() << '\n' << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
} catch (const std::exception& error) {
  ballast::log_error("{}", error.what());
  return 1;
}
