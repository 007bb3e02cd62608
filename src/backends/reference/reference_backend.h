#pragma once

#include <memory>

#include "program/backend.h"

// Scalar float32 throughout. It defines what each op computes, and the other back ends are held to it.
namespace ballast::reference {

std::unique_ptr<Backend> make_backend(const BackendSetup& setup);
Footprint footprint(const Program& program, const Capacity& capacity);

}  // namespace ballast::reference
