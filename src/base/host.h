#pragma once

#include <cstddef>
#include <string>
#include <vector>

// What this process may use of its machine.
namespace ballast {

struct Core {
  int number = 0;
  int node = 0;  // NUMA
};

struct Gpu {
  std::string name;
  size_t memory = 0;
};

// The cores in the affinity mask, node by node, with the threads of one physical core side by side.
std::vector<Core> allowed_cores();
std::vector<int> numbers_of(const std::vector<Core>& cores);

// Keeps the calling thread, and those that it starts, to these cores, and their memory to the cores' nodes.
void settle_on(const std::vector<Core>& cores);

// Lets the calling thread run on these cores only. Threads inherit this from the one that starts them.
void pin_thread(const std::vector<int>& cores);

// How many cores the cgroup's CPU quota can keep busy.
int usable_core_count();

// Memory that can still be had without swapping, within the cgroup's limit.
size_t available_memory();

// Takes all the open files that the system allows, and returns how many that is.
size_t raise_descriptor_limit();

// Memory that several processes share is divided among them.
size_t resident_memory(int pid);

std::string host_name();

// This host's IPv4 address on the way to `host`, or "" if there is no way. Nothing is sent.
std::string address_towards(const std::string& host);

// Such as "1.35 GiB".
std::string format_bytes(size_t bytes);

}  // namespace ballast
