#pragma once

#include "backends/cuda/kernels/common.cuh"

// Paged attention, grouped-query or latent. A warp takes 16 queries through the pages for 128 columns of the
// values. Lane 4g + t holds queries g and g + 8, and reads the pages 16 bytes at a time.
namespace ballast::cuda {

class AttentionWarp {
  static constexpr int kTiles = Attention::kValueChunk / 8;

  // The softmax so far. Column c of tile i is value column 64 * (i / 8) + 8c + i % 8.
  struct State {
    float highest[2] = {-FLT_MAX, -FLT_MAX};
    float total[2] = {};
    float sums[kTiles][4] = {};
  };

 public:
  BALLAST_DEVICE AttentionWarp(const Attention& attention, int number)
      : attention_(attention),
        task_(attention.view->attention_tasks[number]),
        place_(number * grid_size().y + block_index().y),
        head_(block_index().y / attention.chunks()),
        first_column_(block_index().y % attention.chunks() * Attention::kValueChunk),
        last_position_(position_of(Attention::kQueries)),
        queries_{reinterpret_cast<Bf16*>(shared_memory()) +
                     warp_index() * Attention::kQueries * attention.query_stride(),
                 attention.query_stride()} {}

  BALLAST_DEVICE void run() {
    const int strands = least(Attention::kStrands, last_position_ / kPageTokens + 1);
    if (block_index().z >= strands) return;
    stage_queries();
    const bool is_spread = grid_size().z > 1;
    State merged;
    for (int strand = block_index().z; strand < strands; ++strand) {
      State state;
      for (int page = strand; page <= last_position_ / kPageTokens; page += Attention::kStrands)
        add_page(page, state);
      BALLAST_UNROLL
      for (int half = 0; half < 2; ++half) state.total[half] = reduce_lanes<4>(state.total[half], Plus());
      if (!is_spread) {
        merge(state, merged);
        continue;
      }
      if (!hand_in(state, strands)) return;
      for (int other = 0; other < strands; ++other) {
        for_floats(state, [&](float& value, int at) { value = load_fresh(partial(other, at)); });
        merge(state, merged);
      }
      break;
    }
    write(merged);
  }

 private:
  BALLAST_DEVICE int number_of(int query) const {
    return task_.first_query + least(query, task_.queries - 1);
  }
  BALLAST_DEVICE int position_of(int query) const {
    return task_.first_position + number_of(query) / attention_.group;
  }
  BALLAST_DEVICE float* find(Rows<float> rows, int query, int width) const {
    const int number = number_of(query);
    return rows[task_.first_row + number / attention_.group] +
           (head_ * attention_.group + number % attention_.group) * width;
  }

  BALLAST_DEVICE void stage_queries() const {
    const int width = attention_.cache.key_width;
    for (int query = 0; query < Attention::kQueries; ++query) {
      const float* const given = find(attention_.queries, query, width);
      for (int at = lane_index(); at < padded(width); at += kWarp)
        queries_[query][at] = to_bf16(at < width ? given[at] : 0);
    }
    sync_warp();
  }

  // Beyond `last`, a page holds whatever its last owner left, so that position is read in their place.
  BALLAST_DEVICE void score(Rows<Bf16> keys, int last, float (&scores)[8][4]) const {
    const int g = lane_index() / 4;
    for (int first = 0; first < attention_.cache.key_width; first += 32) {
      const int at = first + lane_index() % 4 * 8;
      const Words upper = load_words(queries_[g] + at);
      const Words lower = load_words(queries_[g + 8] + at);
      Words columns[8];
      BALLAST_UNROLL
      for (int tile = 0; tile < 8; ++tile) columns[tile] = load_words(keys[least(8 * tile + g, last)] + at);
      BALLAST_UNROLL
      for (int step = 0; step < 16; ++step) {
        const int word = step / 8 * 2;
        const uint32_t operand[4] = {upper.at[word], lower.at[word], upper.at[word + 1], lower.at[word + 1]};
        mma(scores[step % 8], operand, columns[step % 8].at[word], columns[step % 8].at[word + 1]);
      }
    }
  }

  // Turns the scores into weights, which are zero past a query's own position.
  BALLAST_DEVICE void weigh(int page, float (&scores)[8][4], State& state) const {
    BALLAST_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int visible =
          position_of(lane_index() / 4 + 8 * half) - page * kPageTokens - lane_index() % 4 * 2;
      float highest = state.highest[half];
      BALLAST_UNROLL
      for (int at = 0; at < 16; ++at) {
        float& score = scores[at / 2][2 * half + at % 2];
        score = at / 2 * 8 + at % 2 <= visible ? score * attention_.scale : -INFINITY;
        highest = fmaxf(highest, score);
      }
      highest = reduce_lanes<4>(highest, Most());
      const float fading = exp2f(state.highest[half] - highest);
      state.highest[half] = highest;
      state.total[half] *= fading;
      BALLAST_UNROLL
      for (int at = 0; at < 16; ++at) {
        float& score = scores[at / 2][2 * half + at % 2];
        state.total[half] += score = exp2f(score - highest);
      }
      BALLAST_UNROLL
      for (int at = 0; at < 2 * kTiles; ++at) state.sums[at / 2][2 * half + at % 2] *= fading;
    }
  }

  BALLAST_DEVICE void add_page(int page, State& state) const {
    const int last = last_position_ - page * kPageTokens;
    float weights[8][4] = {};
    score(attention_.cache.keys(task_.pages[page], head_), last, weights);
    weigh(page, weights, state);
    const Rows<Bf16> values =
        attention_.cache.values(task_.pages[page], head_).from(0, first_column_ + lane_index() / 4 * 8);
    BALLAST_UNROLL
    for (int step = 0; step < 4; ++step) {
      if (16 * step > last) break;
      const float (&early)[4] = weights[2 * step];
      const float (&late)[4] = weights[2 * step + 1];
      const uint32_t operand[4] = {pack_bf16(early[0], early[1]), pack_bf16(early[2], early[3]),
                                   pack_bf16(late[0], late[1]), pack_bf16(late[2], late[3])};
      BALLAST_UNROLL
      for (int part = 0; part < kTiles / 8; ++part) {
        if (first_column_ + 64 * part >= attention_.output_width) break;
        Words rows[4];
        BALLAST_UNROLL
        for (int at = 0; at < 4; ++at)
          rows[at] = load_words(values[least(16 * step + lane_index() % 4 * 2 + at / 2 * 8 + at % 2, last)] +
                                64 * part);
        BALLAST_UNROLL
        for (int tile = 0; tile < 8; ++tile) {
          const uint32_t halves = tile % 2 == 0 ? 0x5410 : 0x7632;
          mma(state.sums[8 * part + tile], operand,
              pick_bytes(rows[0].at[tile / 2], rows[1].at[tile / 2], halves),
              pick_bytes(rows[2].at[tile / 2], rows[3].at[tile / 2], halves));
        }
      }
    }
  }

  // A strand in which a query sees nothing leaves its bits as they are.
  BALLAST_DEVICE static void merge(const State& state, State& merged) {
    BALLAST_UNROLL
    for (int half = 0; half < 2; ++half) {
      const float highest = fmaxf(merged.highest[half], state.highest[half]);
      const float earlier = exp2f(merged.highest[half] - highest);
      const float later = exp2f(state.highest[half] - highest);
      merged.highest[half] = highest;
      merged.total[half] = fmaf(state.total[half], later, merged.total[half] * earlier);
      BALLAST_UNROLL
      for (int at = 0; at < 2 * kTiles; ++at) {
        float& sum = merged.sums[at / 2][2 * half + at % 2];
        sum = fmaf(state.sums[at / 2][2 * half + at % 2], later, sum * earlier);
      }
    }
  }

  template <class Visit>
  BALLAST_DEVICE static void for_floats(State& state, Visit visit) {
    BALLAST_UNROLL
    for (int half = 0; half < 2; ++half) visit(state.highest[half], half), visit(state.total[half], 2 + half);
    BALLAST_UNROLL
    for (int at = 0; at < 4 * kTiles; ++at) visit(state.sums[at / 4][at % 4], 4 + at);
  }

  BALLAST_DEVICE float* partial(int strand, int at) const {
    return attention_.partials +
           ((place_ * Attention::kStrands + strand) * Attention::kStateFloats + at) * kWarp + lane_index();
  }

  // Returns true in the warp whose strand ends last.
  BALLAST_DEVICE bool hand_in(State& state, int strands) const {
    for_floats(state, [&](float& value, int at) { *partial(block_index().z, at) = value; });
    fence();
    sync_warp();
    const int before = shuffle(lane_index() == 0 ? atomic_add(attention_.arrivals + place_, 1) : 0, 0);
    if (before + 1 != strands) return false;
    fence();
    sync_warp();
    if (lane_index() == 0) attention_.arrivals[place_] = 0;
    return true;
  }

  BALLAST_DEVICE void write(const State& merged) const {
    BALLAST_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int query = lane_index() / 4 + 8 * half;
      if (query >= task_.queries) continue;
      float* const output = find(attention_.outputs, query, attention_.output_width);
      const float inverse = 1 / merged.total[half];
      BALLAST_UNROLL
      for (int at = 0; at < 2 * kTiles; ++at) {
        const int tile = at / 2;
        const int column = first_column_ + 64 * (tile / 8) + 8 * (lane_index() % 4 * 2 + at % 2) + tile % 8;
        if (column < attention_.output_width) output[column] = merged.sums[tile][2 * half + at % 2] * inverse;
      }
    }
  }

  const Attention& attention_;
  const AttentionTask task_;
  const int place_;
  const int head_;
  const int first_column_;
  const int last_position_;
  const Rows<Bf16> queries_;
};

BALLAST_DEVICE void run(const Attention& attention) {
  const int number = block_index().x * (Attention::kThreads / kWarp) + warp_index();
  if (number < attention.view->tasks) AttentionWarp(attention, number).run();
}

}  // namespace ballast::cuda
