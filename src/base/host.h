#pragma once

#include <cstddef>
#include <string>
#include <vector>

// What this process may use of its machine.
namespace ballast {

// The cores in the affinity mask.
std::vector<int> allowed_cores();

// How many of them the cgroup's CPU quota can keep busy.
int usable_core_count();

int numa_node(int core);

// Memory that can still be had without swapping, within the cgroup's limit.
size_t available_memory();

// Takes all the open files that the system allows, and returns how many that is.
size_t raise_descriptor_limit();

// Memory that several processes share is divided among them.
size_t resident_memory(int pid);

std::string host_name();

// Such as "1.35 GiB".
std::string format_bytes(size_t bytes);

}  // namespace ballast
