#pragma once

#include <map>
#include <vector>

namespace ballast::search {

// The lowest peak that a layer can have for each number of moves.
using Offers = std::map<int, double>;

// The moves that each layer gets. All get their cheapest offer, and the rest go where a move gains most.
std::vector<int> spend_moves(const std::vector<Offers>& layers, int budget);

}  // namespace ballast::search
