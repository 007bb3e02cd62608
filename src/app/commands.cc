#include "app/commands.h"

#include <cmath>

#include "app/bench.h"
#include "app/chat.h"
#include "app/command_line.h"
#include "app/demo.h"
#include "app/flags.h"
#include "app/foreign_flags.h"
#include "app/inspect.h"
#include "app/plan_command.h"
#include "app/serve.h"
#include "app/server_flags.h"
#include "app/simulate_command.h"
#include "base/log.h"
#include "deployment/devices.h"

namespace ballast {
namespace {

constexpr const char* kDefaultModel = "ibm-granite/granite-3.1-1b-a400m-instruct";

void require_model(const EngineOptions& options) {
  if (options.model.empty())
    fail("name a model with --model: a folder, or a Hugging Face id such as {}", kDefaultModel);
}

class Commands {
 public:
  Commands() {
    program_.require_subcommand(1);
    program_.set_version_flag("--version",
                              [] { return "ballast " BALLAST_VERSION "\n" + describe_devices(); });
    add_serve();
    add_demo();
    add_chat();
    add_bench();
    add_inspect();
    add_plan_command(program_);
    add_simulate_command(program_);
  }

  int run(std::vector<std::string> arguments) {
    try {
      parse_command_line(program_, std::move(arguments));
    } catch (const CLI::Success& answer) {
      return program_.exit(answer);
    }
    return status_;
  }

 private:
  void add_serve() {
    CLI::App& command = *program_.add_subcommand("serve", "Serve a model over OpenAI's API");
    serve_.add_to(command);
    command.callback([this, &command] {
      const ServeOptions options = serve_.options();
      require_model(options.engine);
      log_needless_flags(command);
      serve(options);
    });
  }

  void add_demo() {
    CLI::App& command =
        *program_.add_subcommand("demo", "Serve a model on two ranks, and rebalance it while it answers");
    add_engine_flags(command, demo_.engine);
    command.callback([this] { demo(demo_); });
  }

  void add_chat() {
    CLI::App& command = *program_.add_subcommand("chat", "Talk to a model, or to a running server");
    add_engine_flags(command, chat_server_.engine);
    command.add_option("--chat-template", chat_server_.text.chat_template_file,
                       "A Jinja file to use instead of the model's");
    // A config file may hold the conversation's settings too.
    const std::vector<CLI::Option*> of_own_server =
        command.get_options([](const CLI::Option* option) { return !option->check_name("--config"); });
    command.add_option("--url", chat_url_, "Of a running server, if no model is named")
        ->excludes("--model")
        ->excludes("MODEL");
    command.add_option("--api-key", chat_key_, "Of that server")->envname("BALLAST_API_KEY");
    command.add_option("--system-prompt", chat_.system_prompt);
    command.add_option("--temperature", chat_.temperature);
    command.add_option("--max-tokens", chat_.max_tokens);
    command.callback([this, of_own_server] {
      for (const CLI::Option* option : of_own_server) {
        if (chat_server_.engine.model.empty() && option->count() != 0)
          log_warning("{} changes nothing in a server that is already running", option->get_name());
      }
      set_log_level(LogLevel::warning);
      std::optional<Server> server;
      if (!chat_server_.engine.model.empty()) chat_url_ = server.emplace(chat_server_).url();
      chat(chat_url_, chat_key_, chat_);
    });
  }

  void add_bench() {
    CLI::App& command =
        *program_.add_subcommand("bench", "Time a checkpoint, or a bare config.json with random weights");
    add_engine_flags(command, bench_engine_);
    command.add_option("--prompt", bench_.prompt, "Random tokens in each prompt")
        ->check(CLI::Range(1, 1 << 24));
    command.add_option("--generate", bench_.generate, "Tokens to decode for each sequence")
        ->check(CLI::Range(0, 1 << 24));
    command.add_option("--sequences", bench_.sequences)->check(CLI::Range(1, 1 << 16));
    command.add_option("--repetitions", bench_.repetitions)->check(CLI::Range(1, 1000));
    command.add_option("--routing", bench_.routing_file, "Draw the experts from these recorded loads");
    command
        .add_option("--skew-every", bench_.skew_every,
                    "Every so many runs, make one rank's experts the hottest")
        ->check(CLI::Range(1, 1000))
        ->needs("--routing");
    command.add_flag("--reshuffle", bench_.reshuffle, "Move every expert to the next rank while decoding");
    command.add_flag("--json", bench_.as_json);
    command.callback([this] {
      require_model(bench_engine_);
      bench(bench_engine_, bench_);
    });
  }

  void add_inspect() {
    CLI::App& command =
        *program_.add_subcommand("inspect", "Show a model's family, formats, faults and memory plan");
    add_engine_flags(command, inspect_);
    command.add_flag("--json", inspect_as_json_);
    command.callback([this] {
      require_model(inspect_);
      status_ = inspect(inspect_, inspect_as_json_);
    });
  }

  CLI::App program_{"An inference server for Mixture-of-Experts models", "ballast"};
  int status_ = 0;
  ServerFlags serve_;
  ServeOptions demo_{.engine = {.model = kDefaultModel, .quantization = "block_wise_fp8", .ranks = 2},
                     .ports = {{0}}};
  ServeOptions chat_server_{.ports = {{0}}};
  std::string chat_url_ = "http://127.0.0.1:8000";
  std::string chat_key_;
  ChatOptions chat_;
  EngineOptions bench_engine_{
      .max_step_ms = INFINITY, .prefix_cache = false, .speculative_tokens = 0, .work_report_seconds = 0};
  BenchOptions bench_;
  EngineOptions inspect_;
  bool inspect_as_json_ = false;
};

}  // namespace

int run_command(std::vector<std::string> arguments) { return Commands().run(std::move(arguments)); }

}  // namespace ballast
