#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernels/processor.h"
#include "backends/harness.h"

namespace ballast {

std::vector<Candidate> candidates() {
  std::vector<Candidate> all;
  for (const std::string& name : cpu::instruction_sets()) {
    const auto make_backend = [name](const BackendSetup& setup) {
      cpu::use_instruction_set(name);
      return cpu::make_backend(setup);
    };
    all.push_back({.name = name, .make_backend = make_backend, .has_integers = true});
  }
  return all;
}

}  // namespace ballast
