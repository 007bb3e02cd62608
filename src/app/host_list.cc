#include "app/host_list.h"

#include <boost/algorithm/string.hpp>
#include <regex>

#include "base/error.h"

namespace ballast {

std::vector<HostRanks> read_hosts(std::string_view text, std::optional<int> ranks) {
  // The name goes to mpirun and ssh, which must not take it for a flag.
  static const std::regex kEntry(
      R"((\w[\w.-]*)(?::(\d{1,4})|\s+slots\s*=\s*(\d{1,4}))?(?:\s+max[_-]slots\s*=\s*\d+)?)",
      std::regex::icase);
  constexpr size_t kLongestEntry = 300;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines;
  boost::split(lines, text, boost::is_any_of("\r\n"));

  std::vector<HostRanks> hosts;
  bool has_counts = false;
  int total = 0;
  for (const std::string& line : lines) {
    std::vector<std::string> entries;
    boost::split(entries, line.substr(0, line.find('#')), boost::is_any_of(",;"));
    for (std::string& entry : entries) {
      boost::trim(entry);
      if (entry.empty()) continue;
      std::smatch parts;
      if (entry.size() > kLongestEntry || !std::regex_match(entry, parts, kEntry))
        fail("{:.60?} is not a host: write NAME, NAME:RANKS or NAME slots=RANKS", entry);
      const std::string count = parts.str(2) + parts.str(3);
      const auto is_it = [&](const HostRanks& host) { return boost::iequals(host.name, parts.str(1)); };
      const auto known = std::ranges::find_if(hosts, is_it);
      has_counts |= !count.empty() || known != hosts.end();
      const int added = count.empty() ? 1 : std::stoi(count);
      total += added;
      if (added == 0 || total > kMostRanks) fail("{:?}: there may be 1 to {} ranks", entry, kMostRanks);
      (known != hosts.end() ? *known : hosts.emplace_back(parts.str(1), 0)).ranks += added;
    }
  }
  if (hosts.empty()) fail("it names no host");
  if (!ranks || *ranks == total) return hosts;
  if (has_counts || *ranks < total) fail("its hosts have {} rank(s), and there are to be {}", total, *ranks);
  const Cluster shares = Cluster::even(total, *ranks);
  for (size_t host = 0; host < hosts.size(); ++host) hosts[host].ranks = shares.ranks[host].slots;
  return hosts;
}

}  // namespace ballast
