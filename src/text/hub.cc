#include "text/hub.h"

#include <pybind11/pybind11.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/log.h"
#include "text/python.h"

namespace ballast {
namespace {

// An id is "name" or "owner/name".
bool could_be_hub_id(const std::string& name) {
  const auto is_allowed = [](unsigned char next) {
    return std::isalnum(next) != 0 || std::string_view("-_./").find(next) != std::string_view::npos;
  };
  return !name.empty() && name.front() != '.' && name.front() != '/' && name.back() != '/' &&
         std::ranges::count(name, '/') <= 1 && std::ranges::all_of(name, is_allowed);
}

// Puts a signal's handler back as it was.
class SignalKeeper {
 public:
  explicit SignalKeeper(int signal) : signal_(signal) { sigaction(signal_, nullptr, &action_); }
  ~SignalKeeper() { sigaction(signal_, &action_, nullptr); }

 private:
  int signal_;
  struct sigaction action_{};
};

}  // namespace

std::filesystem::path resolve_model(const std::string& name, bool with_weights) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(name, error);
  if (is_directory(status)) return name;
  if (exists(status))
    fail("'{}' is a file: --model takes the folder that holds config.json", printable(name));
  if (!could_be_hub_id(name)) fail("cannot open the model folder '{}': {}", printable(name), error.message());

  // The hub's native downloader installs a handler for SIGINT, and Python's sockets expect SIGPIPE ignored.
  const SignalKeeper interrupt(SIGINT);
  const SignalKeeper broken_pipe(SIGPIPE);
  std::signal(SIGPIPE, SIG_IGN);
  std::string folder;
  with_python([&] {
    folder = pybind11::str(pybind11::module_::import("ballast_text.hub").attr("resolve")(name, with_weights));
  });
  return folder;
}

}  // namespace ballast
