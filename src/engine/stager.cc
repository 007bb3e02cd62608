#include "engine/stager.h"

#include "base/error.h"

namespace ballast {

void Stager::start(std::vector<LayerChange> changes) {
  if (abandoned_ && abandoned_->reading_for() > options_.deadline) {
    result_ = {.error = "an earlier read of the checkpoint has still not returned"};
    return;
  }
  abandoned_.reset();
  fill_ =
      std::make_unique<BackgroundFill>(experts_.prepare(std::move(changes)), parts_.weights, options_.cores);
}

Clock::duration Stager::work_after_step(Clock::duration step) {
  constexpr int kStepsPerAllowance = 10;
  allowance_ = std::min(allowance_, Clock::duration::zero()) + step / kStepsPerAllowance;
  if (!fill_) return {};
  const Clock::time_point start = Clock::now();
  // A short wait lends this core to the reading thread, which may have no other. A long one means a slow
  // disk.
  while (Clock::now() - start < allowance_ && work(std::min<Clock::duration>(kPatience, allowance_)))
    continue;
  const Clock::duration spent = Clock::now() - start;
  allowance_ -= spent;
  return spent;
}

bool Stager::work(Clock::duration patience) {
  if (!fill_) return false;
  try {
    if (fill_->reading_for() > options_.deadline)
      fail("a read of the checkpoint has not returned for {:g} s", seconds(options_.deadline));
    if (!fill_->done()) return fill_->advance(parts_.team, patience);
    result_ = experts_.staged();
    fill_.reset();
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  return false;
}

void Stager::give_up(std::string reason) {
  result_ = {.error = std::move(reason)};
  fill_->abandon();
  abandoned_ = std::move(fill_);
}

}  // namespace ballast
