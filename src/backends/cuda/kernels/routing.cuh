#pragma once

#include "backends/cuda/kernels/common.cuh"

// From the router's logits to the experts' jobs, and from their results back to the tokens.
namespace ballast::cuda {

BALLAST_DEVICE void score_experts(const Choose& choose, const float* logits, float* scores) {
  const bool is_softmax = choose.routing.scoring == op::Routing::Scoring::softmax;
  float highest = -INFINITY;
  for (int expert = lane_index(); expert < choose.experts; expert += kWarp)
    highest = fmaxf(highest, logits[expert]);
  highest = reduce_lanes(highest, Most());
  float sum = 0;
  for (int expert = lane_index(); expert < choose.experts; expert += kWarp)
    sum += scores[expert] = is_softmax ? expf(logits[expert] - highest) : sigmoid(logits[expert]);
  sum = reduce_lanes(sum, Plus());
  for (int expert = lane_index(); is_softmax && expert < choose.experts; expert += kWarp)
    scores[expert] /= sum;
}

// Experts outside the best groups get a merit of zero.
BALLAST_DEVICE void limit_to_groups(const Choose& choose, float* merits, float* worths) {
  const op::Routing::Groups groups = choose.routing.groups;
  const int size = choose.experts / groups.count;
  for (int group = lane_index(); group < groups.count; group += kWarp) {
    float worth = 0;
    unsigned long long last = ~0ULL;
    for (int taken = 0; taken < groups.scored; ++taken) {
      unsigned long long best = 0;
      for (int expert = group * size; expert < (group + 1) * size; ++expert) {
        const unsigned long long key = rank_key(merits[expert], expert);
        if (key < last && key > best) best = key;
      }
      worth += merits[index_of(last = best)];
    }
    worths[group] = worth;
  }
  sync_warp();
  for (int group = lane_index(); group < groups.count; group += kWarp) {
    int better = 0;
    for (int other = 0; other < groups.count; ++other)
      better += rank_key(worths[other], other) > rank_key(worths[group], group) ? 1 : 0;
    for (int member = 0; better >= groups.chosen && member < size; ++member)
      merits[group * size + member] = 0;
  }
  sync_warp();
}

// A warp for each row. NaN counts as least, so that a model that has overflowed still gets distinct experts.
BALLAST_DEVICE void run(const Choose& choose) {
  const int row = block_index().x * (Choose::kThreads / kWarp) + warp_index();
  if (row >= choose.bound) return;
  const int first = row * choose.choices;
  if (row >= choose.view->rows) {
    for (int choice = lane_index(); choice < choose.choices; choice += kWarp)
      choose.labels[first + choice] = {-1, -1, 0};
    return;
  }
  float* const scores = reinterpret_cast<float*>(shared_memory()) + warp_index() * choose.warp_floats();
  float* const merits = scores + choose.experts;
  score_experts(choose, choose.logits[row], scores);
  for (int expert = lane_index(); expert < choose.experts; expert += kWarp)
    merits[expert] = fmaxf(-FLT_MAX, scores[expert] + (choose.bias != nullptr ? choose.bias[expert] : 0));
  sync_warp();
  if (choose.routing.groups.chosen < choose.routing.groups.count)
    limit_to_groups(choose, merits, merits + choose.experts);

  float sum = 0;
  unsigned long long last = ~0ULL;
  for (int choice = 0; choice < choose.choices; ++choice) {
    unsigned long long best = 0;
    for (int expert = lane_index(); expert < choose.experts; expert += kWarp) {
      const unsigned long long key = rank_key(merits[expert], expert);
      if (key < last && key > best) best = key;
    }
    last = reduce_lanes(best, Most());
    const int expert = index_of(last);
    sum += scores[expert];
    if (lane_index() != choice % kWarp) continue;
    choose.labels[first + choice] = {expert, 0, first + choice};
    choose.weights[first + choice] = scores[expert];
    atomic_add(choose.counts + expert, 1ULL);
  }
  const float divisor = choose.routing.normalize ? fmaxf(sum, choose.routing.least_sum) : 1;
  for (int choice = lane_index(); choice < choose.choices; choice += kWarp)
    choose.weights[first + choice] = choose.weights[first + choice] / divisor * choose.routing.scale;
}

// Tickets come in no fixed order, which changes where a result travels and not what it is.
BALLAST_DEVICE void run(const Address& address) {
  const int number = block_index().x * Address::kThreads + thread_index();
  if (number >= address.count) return;
  Label label = address.chosen[number];
  if (label.expert >= 0) {
    constexpr uint32_t kGoldenStep = 0x9e3779b9;
    static_assert(Address::kLots == 16);
    label.rank = address.lots[label.expert * Address::kLots + (uint32_t(number) * kGoldenStep >> 28)];
    label.ticket = atomic_add(address.sent + label.rank, 1);
  }
  address.addressed[number] = label;
}

BALLAST_DEVICE void run(const Group& group) {
  constexpr int kThreads = Group::kThreads;
  int* const places =
      reinterpret_cast<int*>(shared_memory());  // of each expert: first its count, then its next row
  for (int expert = thread_index(); expert < group.experts; expert += kThreads) places[expert] = 0;
  sync_block();
  for (int number = thread_index(); number < group.count; number += kThreads) {
    if (group.labels[number].rank == group.rank) atomic_add(places + group.labels[number].expert, 1);
  }
  sync_block();

  // One scan counts the rows, in the low half of each number, and the jobs in the high half.
  unsigned long long before = 0;
  for (int first = 0; first < group.experts; first += kThreads) {
    const int expert = first + thread_index();
    const int rows = expert < group.experts ? places[expert] : 0;
    const int jobs = divide_up(rows, group.job_rows);
    unsigned long long total = 0;
    const unsigned long long start =
        before + scan_block<kThreads>(static_cast<unsigned long long>(jobs) << 32 | rows, total);
    before += total;
    if (rows == 0) continue;
    const int first_row = places[expert] = static_cast<int>(start & 0xffffffff);
    for (int job = 0; job < jobs; ++job) {
      const int done = job * group.job_rows;
      group.jobs[(start >> 32) + job] = {group.slots[expert], first_row + done,
                                         least(group.job_rows, rows - done)};
    }
    atomic_add(group.efforts, 1ULL);
  }
  if (thread_index() == 0) {
    *group.job_count = static_cast<int>(before >> 32);
    group.efforts[1] += before & 0xffffffff;
  }
  sync_block();

  for (int number = thread_index(); number < group.count; number += kThreads) {
    const Label label = group.labels[number];
    if (label.rank != group.rank) continue;
    const int row = number / group.choices;
    int first_result = 0;
    if (group.ranks > 1) {
      int source = 0;
      while (row >= group.first_rows[source + 1]) ++source;
      first_result = group.first_rows[source] * group.choices;
      atomic_add(group.received + source, 1);
    }
    const int place = atomic_add(places + label.expert, 1);
    group.input_rows[place] = row;
    group.output_rows[place] = first_result + label.ticket;
  }
}

BALLAST_DEVICE void run(const Combine& combine) {
  const int row = block_index().x;
  const int column = block_index().y * Combine::kThreads + thread_index();
  const Label* const labels = combine.labels + row * combine.choices;
  if (column >= combine.width || labels[0].expert < 0) return;
  float sum = 0;
  for (int choice = 0; choice < combine.choices; ++choice) {
    const Label label = labels[choice];
    const Bf16* const result = label.rank == combine.rank
                                   ? combine.own[label.ticket]
                                   : combine.returned[combine.first_returned[label.rank] + label.ticket];
    sum = fmaf(combine.weights[row * combine.choices + choice], from_bf16(result[column]), sum);
  }
  combine.output[row][column] = sum;
}

}  // namespace ballast::cuda
