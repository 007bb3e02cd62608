#include "backends/cpu/kernels/processor.h"

#include <fmt/ranges.h>
#include <strings.h>

#include "base/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/processor.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/kernels/codecs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {
namespace {

// Makes the compiler produce the value, and forget what it is.
template <class Vector>
HWY_INLINE void keep(Vector& vector) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(vector.raw));
#else
  asm volatile("" : "+w"(vector.raw));
#endif
}

template <class Dot>
HWY_NOINLINE double repeat_dot() {
  constexpr int kRepeats = 1 << 17;
  Words operand = Zero(u32);
  std::array<typename Dot::Sum, kRegisters * 3 / 4> sums;
  BALLAST_UNROLLED for (auto& sum : sums) sum = Zero(hn::DFromV<typename Dot::Sum>());
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    BALLAST_UNROLLED for (size_t i = 0; i < sums.size(); ++i) {
      keep(operand);
      auto sum = Dot::add(operand, operand, sums[i]);
      keep(sum);
      sums[i] = sum;
    }
  }
  return 2.0 * kRepeats * sums.size() * kLanes * Dot::kDepth;
}

// Returns the number of operations.
double multiply_for_a_while(Format format) {
  double operations = 0;
  with_codec(format, [&]<class Codec>(Codec) HWY_ATTR { operations = repeat_dot<typename Codec::Dot>(); });
  return operations;
}

void read_through(const Word* words, size_t count) {
  for (size_t i = 0; i + kLanes <= count; i += kLanes) {
    Words loaded = Load(u32, words + i);
    keep(loaded);
  }
}

}  // namespace
}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ballast::cpu {
namespace {

HWY_EXPORT(multiply_for_a_while);
HWY_EXPORT(read_through);

const std::vector<int64_t>& targets() {
  static const std::vector<int64_t> kTargets = hwy::SupportedAndGeneratedTargets();
  return kTargets;
}

double seconds_for(ThreadTeam& team, size_t tasks, const auto& work) {
  const Clock::time_point start = Clock::now();
  team.run(tasks, work);
  return seconds_since(start);
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const int64_t target : targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

std::string use_instruction_set(const std::string& name) {
  for (const int64_t target : targets()) {
    if (!name.empty() && strcasecmp(name.c_str(), hwy::TargetName(target)) != 0) continue;
    hwy::DisableTargets(target - 1);  // better ones have lower bits
    return hwy::TargetName(target);
  }
  fail("this processor has no instruction set {:?}; it has {}", name, fmt::join(instruction_sets(), ", "));
}

double measure_peak(ThreadTeam& team, Format format) {
  std::atomic<double> operations = 0;
  const double seconds = seconds_for(team, 16 * team.size(), [&](size_t, int) {
    operations += HWY_DYNAMIC_DISPATCH(multiply_for_a_while)(format);
  });
  return operations / seconds;
}

double measure_bandwidth(ThreadTeam& team, const Region& memory) {
  constexpr size_t kTaskBytes = 1 << 20;
  const size_t tasks = memory.size() / kTaskBytes;
  const double seconds = seconds_for(team, tasks, [&](size_t task, int) {
    HWY_DYNAMIC_DISPATCH(read_through)(memory.data<uint32_t>() + task * kTaskBytes / 4, kTaskBytes / 4);
  });
  return static_cast<double>(tasks * kTaskBytes) / seconds;
}

}  // namespace ballast::cpu
#endif
