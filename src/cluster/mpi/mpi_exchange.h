#pragma once

#include <memory>

#include "cluster/timeouts.h"
#include "program/exchange.h"

namespace ballast {

// Joins the other ranks of this mpirun, and checks that each can be reached. Once in a process.
std::unique_ptr<Exchange> make_mpi_exchange(const Timeouts& timeouts);

}  // namespace ballast

// The module's side of that. MPI's libraries hook malloc and signals, so only such ranks load them.
extern "C" ballast::Exchange* ballast_new_mpi_exchange(const ballast::Timeouts* timeouts);
