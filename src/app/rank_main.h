#pragma once

#include "cluster/rank_link.h"

namespace ballast {

// The whole life of a rank, as a thread or as a process.
void rank_main(const RankAddress& address);

}  // namespace ballast
