#pragma once

namespace ballast {

// Several lambdas as one visitor for std::visit.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};

}  // namespace ballast
