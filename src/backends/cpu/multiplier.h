#pragma once

#include <deque>
#include <vector>

#include "backends/cpu/kernels/matmul.h"
#include "base/thread_team.h"

namespace ballast::cpu {

// Shares independent products among the team, with one barrier for all of them.
class Multiplier {
 public:
  Multiplier(ThreadTeam& team, int most_inputs);

  void add(const Product& product) { products_.push_back(product); }
  void run();
  void run(const Product& product) {
    add(product);
    run();
  }

 private:
  // A chunk of one product's rows. Each of its bands is a task.
  struct Piece {
    size_t first_task;
    Product product;
    uint64_t inputs_id;
  };

  ThreadTeam& team_;
  std::deque<MatmulWorkspace> workspaces_;
  std::vector<Product> products_;
  std::vector<Piece> pieces_;
  uint64_t last_inputs_id_ = 0;
};

}  // namespace ballast::cpu
