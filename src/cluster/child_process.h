#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"

namespace ballast {

// A process that ends when this object, or the thread that made it, does.
class ChildProcess {
 public:
  struct Recipe {
    std::string program;
    std::vector<std::string> arguments;  // from its name on
    std::vector<std::string> variables;  // NAME=VALUE, beside this process's own
    std::vector<int> inherited;          // descriptors
    // A launcher has no terminal, its output explains its end, and it gets time to end what it launched.
    bool is_launcher = false;
  };

  explicit ChildProcess(const Recipe& recipe);
  ChildProcess(const ChildProcess&) = delete;
  ~ChildProcess();

  // When it is readable, call has_ended().
  int lifeline() const { return lifeline_.get(); }
  bool has_ended();
  // Waits for the end, and says what it was.
  std::string reap();
  void ask_to_end() const;

 private:
  bool is_launcher_;
  int pid_ = 0;
  Descriptor lifeline_;
  std::string output_;
};

}  // namespace ballast
