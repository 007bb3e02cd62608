#pragma once

#include <span>
#include <vector>

#include "backends/host/routing.h"
#include "backends/host/row_buffer.h"
#include "program/backend.h"
#include "program/dispatch.h"

namespace ballast {

// The tokens, from any rank, that one of this rank's experts has to work on.
struct ExpertJob {
  SlotId slot;
  std::span<float* const> inputs;
  std::span<float* const> results;
};

// Takes tokens to the ranks of their experts and brings back one result row for each choice. A token
// crosses to a rank once, however many of its experts are there.
class Dispatcher {
 public:
  struct Shape {
    int width = 0;
    int result_width = 0;  // in floats, whatever the back end keeps in them
    int choices = 0;       // of each token
    int rows = 0;          // the most on one rank
    int ranks = 1;

    // The most tokens that all ranks together send in one round.
    size_t round_rows() const { return ranks == 1 ? rows : rows + ranks; }
    size_t result_bytes() const;
    size_t exchange_bytes() const;
  };

  struct Round : DispatchRound {
    std::span<const std::vector<float>> shares;  // [expert][holder]
  };

  Dispatcher(const Shape& shape, Exchange& exchange);

  Round first_round(std::span<const int> rank_rows) const {
    return {DispatchRound::first(rank_rows, shape_.rows)};
  }

  // `inputs` and `choices` are those of this rank's rows in the round.
  std::span<const ExpertJob> dispatch(const Round& round, const ExpertHomes& homes,
                                      std::span<float* const> inputs, std::span<const Choice> choices);

  // Once the jobs are done.
  void send_back();
  // After that: the result of each choice.
  std::span<float* const> collect();

 private:
  // A token as it travels: its row, then for each choice the expert, or kElsewhere.
  size_t parcel_floats() const;
  void address(const Round& round, const ExpertHomes& homes, std::span<const Choice> choices);
  void send(const Round& round, std::span<float* const> inputs, std::span<const Choice> choices);
  void accept(ExpertId expert, float* input);
  void group_by_expert(const ExpertHomes& homes);

  struct Request {
    ExpertId expert;
    float* input;
    float* result;
  };

  Shape shape_;
  Exchange& exchange_;
  size_t own_rank_;
  Region outgoing_;
  Region incoming_;
  RowBuffer computed_;
  RowBuffer returned_;
  std::vector<Exchange::Transfer> transfers_;
  std::vector<uint32_t> turns_;       // of each expert: where in its shares the last token fell
  std::vector<RankId> destinations_;  // of each choice
  std::vector<float*> results_;       // of each choice
  std::vector<Request> requests_;     // in the order of the ranks that made them
  std::vector<size_t> request_ends_;  // of each rank
  std::vector<size_t> expert_ends_;
  std::vector<float*> job_inputs_;
  std::vector<float*> job_results_;
  std::vector<ExpertJob> jobs_;
};

}  // namespace ballast
