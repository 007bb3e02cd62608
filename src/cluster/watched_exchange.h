#pragma once

#include "base/clock.h"
#include "base/pulse.h"
#include "program/exchange.h"

namespace ballast {

// Shows in the pulse that a rank is waiting for the others, and times that.
class WatchedExchange final : public Exchange {
 public:
  WatchedExchange(Exchange& inner, Pulse& pulse) : inner_(inner), pulse_(pulse) {}

  RankId rank() const override { return inner_.rank(); }
  int rank_count() const override { return inner_.rank_count(); }
  void start(std::span<Transfer> transfers) override { inner_.start(transfers); }
  void finish() override {
    const Clock::time_point start = Clock::now();
    pulse_.begin(Pulse::Activity::exchanging);
    inner_.finish();
    pulse_.begin(Pulse::Activity::working);
    waited_seconds_ += seconds_since(start);
  }

  Pulse& pulse() const { return pulse_; }
  double waited_seconds() const { return waited_seconds_; }

 private:
  Exchange& inner_;
  Pulse& pulse_;
  double waited_seconds_ = 0;
};

}  // namespace ballast
