#pragma once

#include <functional>

#include "placement/search/origin.h"

namespace ballast::search {

// Sees each board on the way, with its moves.
using Observer = std::function<void(const Board& board, int moves)>;

// Brings the peak down to `goal` with few moves, or as near as single changes get it.
void adjust(Board& board, const Origin& origin, float goal, const Observer& observe);

}  // namespace ballast::search
