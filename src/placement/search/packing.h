#pragma once

#include "placement/search/board.h"

// Ways to a valid board, which the searches then improve.
namespace ballast::search {

// The experts that each node is to hold.
using NodeExperts = std::vector<std::vector<int>>;

// How many copies each of `experts` gets: spare slots go to the highest load per copy, up to `most` each.
std::vector<int> allot_copies(std::span<const float> loads, std::span<const int> experts, int slots,
                              int most);

// Deals the copies out, heaviest first, each to the least busy rank that has room and lacks that expert.
Board pack(const Layout& layout, std::span<const float> loads, const NodeExperts& nodes);

// Empties the slots of duplicates and of experts on the wrong node, then places what is missing and fills
// what is empty.
void mend(Board& board, const NodeExperts& nodes);

}  // namespace ballast::search
