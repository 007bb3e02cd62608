#include <dlfcn.h>

#include "base/error.h"
#include "cluster/mpi/mpi_exchange.h"

namespace ballast {

std::unique_ptr<Exchange> make_mpi_exchange(const Timeouts& timeouts) {
  void* const module = dlopen("libballast_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  void* const entry = module != nullptr ? dlsym(module, "ballast_new_mpi_exchange") : nullptr;
  if (entry == nullptr) fail("cannot load MPI: {}", dlerror());
  return std::unique_ptr<Exchange>(reinterpret_cast<decltype(&ballast_new_mpi_exchange)>(entry)(&timeouts));
}

}  // namespace ballast
