#include "backends/host/dispatcher.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/numbers.h"

namespace ballast {
namespace {

constexpr auto kElsewhere = static_cast<ExpertId>(-1);

size_t parcel_bytes(const Dispatcher::Shape& shape) {
  return RowBuffer::bytes(1, shape.width + shape.choices);
}

size_t outgoing_bytes(const Dispatcher::Shape& shape) {
  return parcel_bytes(shape) * shape.rows * std::min(shape.choices, shape.ranks - 1);
}

size_t incoming_bytes(const Dispatcher::Shape& shape) {
  return shape.ranks == 1 ? 0 : parcel_bytes(shape) * shape.round_rows();
}

size_t returned_rows(const Dispatcher::Shape& shape) {
  return shape.ranks == 1 ? 0 : shape.rows * shape.choices;
}

std::span<std::byte> bytes_of_rows(const RowBuffer& buffer, size_t first, size_t end) {
  if (first == end) return {};
  return {reinterpret_cast<std::byte*>(buffer[first].data()),
          RowBuffer::bytes(end - first, buffer[0].size())};
}

}  // namespace

size_t Dispatcher::Shape::result_bytes() const {
  return RowBuffer::bytes(round_rows() * choices, result_width);
}

size_t Dispatcher::Shape::exchange_bytes() const {
  return outgoing_bytes(*this) + incoming_bytes(*this) + RowBuffer::bytes(returned_rows(*this), result_width);
}

Dispatcher::Dispatcher(const Shape& shape, Exchange& exchange)
    : shape_(shape),
      exchange_(exchange),
      own_rank_(index(exchange.rank())),
      outgoing_(outgoing_bytes(shape), Region::Pages::huge),
      incoming_(incoming_bytes(shape), Region::Pages::huge),
      computed_(shape.round_rows() * shape.choices, shape.result_width),
      returned_(returned_rows(shape), shape.result_width),
      transfers_(shape.ranks),
      request_ends_(shape.ranks) {}

size_t Dispatcher::parcel_floats() const { return parcel_bytes(shape_) / sizeof(float); }

std::span<const ExpertJob> Dispatcher::dispatch(const Round& round, const ExpertHomes& homes,
                                                std::span<float* const> inputs,
                                                std::span<const Choice> choices) {
  address(round, homes, choices);
  send(round, inputs, choices);

  requests_.clear();
  results_.resize(choices.size());
  for (size_t rank = 0; rank < transfers_.size(); ++rank) {
    if (rank == own_rank_) {
      for (size_t choice = 0; choice < choices.size(); ++choice) {
        if (index(destinations_[choice]) != rank) continue;
        accept(choices[choice].expert, inputs[choice / shape_.choices]);
        results_[choice] = requests_.back().result;
      }
    }
    const std::span<std::byte> parcels = transfers_[rank].incoming;
    for (size_t offset = 0; offset < parcels.size(); offset += parcel_bytes(shape_)) {
      auto* const row = reinterpret_cast<float*>(&parcels[offset]);
      for (const float label : std::span(row + shape_.width, shape_.choices)) {
        if (const auto expert = std::bit_cast<ExpertId>(label); expert != kElsewhere) accept(expert, row);
      }
    }
    request_ends_[rank] = requests_.size();
  }
  group_by_expert(homes);
  return jobs_;
}

// Steps of the golden ratio cover the shares evenly, however few tokens there are.
void Dispatcher::address(const Round& round, const ExpertHomes& homes, std::span<const Choice> choices) {
  constexpr uint32_t kGoldenStep = 0x9e3779b9;
  turns_.resize(homes.ranks.size(), static_cast<uint32_t>(random_bits(own_rank_, 0)));
  destinations_.resize(choices.size());
  for (size_t choice = 0; choice < choices.size(); ++choice) {
    const size_t expert = index(choices[choice].expert);
    const std::vector<RankId>& ranks = homes.ranks[expert];
    const size_t holder =
        ranks.size() == 1 ? 0 : holder_at((turns_[expert] += kGoldenStep) * 0x1p-32, round.shares[expert]);
    destinations_[choice] = ranks[holder];
  }
}

void Dispatcher::send(const Round& round, std::span<float* const> inputs, std::span<const Choice> choices) {
  auto* parcel = outgoing_.data<float>();
  std::byte* room = incoming_.data();
  for (size_t rank = 0; rank < transfers_.size(); ++rank) {
    transfers_[rank] = {};
    if (rank == own_rank_) continue;
    const auto there = [&](RankId destination) { return index(destination) == rank; };
    float* const first_parcel = parcel;
    for (size_t row = 0; row < inputs.size(); ++row) {
      const size_t first = row * shape_.choices;
      if (std::ranges::none_of(std::span(destinations_).subspan(first, shape_.choices), there)) continue;
      float* label = std::copy_n(inputs[row], shape_.width, parcel);
      for (size_t choice = first; choice < first + shape_.choices; ++choice) {
        *label++ = std::bit_cast<float>(there(destinations_[choice]) ? choices[choice].expert : kElsewhere);
      }
      parcel += parcel_floats();
    }
    transfers_[rank] = {std::as_bytes(std::span(first_parcel, parcel)),
                        {room, round.rows(rank) * parcel_bytes(shape_)}};
    room += transfers_[rank].incoming.size();
  }
  exchange_.all_to_all(transfers_);
}

void Dispatcher::accept(ExpertId expert, float* input) {
  requests_.push_back({expert, input, computed_[requests_.size()].data()});
}

void Dispatcher::group_by_expert(const ExpertHomes& homes) {
  expert_ends_.assign(homes.slots.size(), 0);
  for (const Request& request : requests_) ++expert_ends_[index(request.expert)];
  std::exclusive_scan(expert_ends_.begin(), expert_ends_.end(), expert_ends_.begin(), size_t{0});
  job_inputs_.resize(requests_.size());
  job_results_.resize(requests_.size());
  for (const Request& request : requests_) {
    const size_t place = expert_ends_[index(request.expert)]++;
    job_inputs_[place] = request.input;
    job_results_[place] = request.result;
  }
  jobs_.clear();
  for (size_t expert = 0, first = 0; expert < expert_ends_.size(); first = expert_ends_[expert++]) {
    if (const size_t count = expert_ends_[expert] - first; count != 0) {
      jobs_.push_back({homes.slots[expert], {&job_inputs_[first], count}, {&job_results_[first], count}});
    }
  }
}

void Dispatcher::send_back() {
  size_t returned = 0;
  for (size_t rank = 0; rank < transfers_.size(); ++rank) {
    if (rank == own_rank_) continue;
    const size_t first_returned = returned;
    for (size_t choice = 0; choice < destinations_.size(); ++choice) {
      if (index(destinations_[choice]) == rank) results_[choice] = returned_[returned++].data();
    }
    transfers_[rank] = {
        bytes_of_rows(computed_, rank == 0 ? 0 : request_ends_[rank - 1], request_ends_[rank]),
        bytes_of_rows(returned_, first_returned, returned)};
  }
  exchange_.start(transfers_);
}

std::span<float* const> Dispatcher::collect() {
  exchange_.finish();
  return results_;
}

}  // namespace ballast
