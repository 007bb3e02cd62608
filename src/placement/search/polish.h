#pragma once

#include "placement/search/board.h"

namespace ballast::search {

// Lowers the peak towards `goal`, whatever that moves. The work that it spends grows with the distance.
void polish(Board& board, float goal);

}  // namespace ballast::search
