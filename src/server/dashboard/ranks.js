// A bar for each rank: how many tokens its experts compute.

const ROOMY_RANKS = 8;

function showRanks(ranks, metrics) {
  const list = byId("rank-list");
  // Rows are kept, so that their bars glide.
  while (list.children.length > ranks.length) list.lastChild.remove();
  while (list.children.length < ranks.length) {
    const texts = ["name", "detail", "rate"].map((part) => element("span", part));
    list.append(element("li", "", ...texts, element("div", "bar", element("i"))));
  }

  const rateOf = (name, rank) => metrics.rate(`rank_${name}_total/${rank}`);
  const rates = ranks.map(({ rank, state }) => (state === "ready" ? rateOf("expert_tokens", rank) : NaN));
  const known = rates.filter(Number.isFinite);
  const peak = Math.max(0, ...known);
  const width = (rate) => `${(94 * rate) / peak || 0}%`;
  const many = ranks.length > ROOMY_RANKS;
  const severalHosts = ranks.some(({ host }) => host !== ranks[0].host);
  list.classList.toggle("many", many);
  list.classList.toggle("idle", peak === 0);
  list.style.setProperty("--mean", width(sum(known) / known.length));

  ranks.forEach(({ rank, host, state }, at) => {
    const row = inRankColour(list.children[at], rank);
    const [name, detail, rate] = row.children;
    const running = metrics.value(`requests_running/${rank}`);
    const waiting = rateOf("waiting_seconds", rank) / rateOf("step_seconds", rank);
    const details = [
      severalHosts && host,
      state === "ready" && running >= 0 && counted(running, "request"),
      state === "ready" && ranks.length > 1 && waiting >= 0 && `waits ${formatPercent(waiting)}`,
    ];
    setText(name, many ? `${rank}` : `Rank ${rank}`);
    setText(detail, details.filter(Boolean).join(" · "));
    setText(rate, state === "ready" ? formatCompact(rates[at]) : state);
    row.title = [`Rank ${rank} on ${host}: ${state}`, ...details.slice(1).filter(Boolean)].join(" · ");
    row.classList.toggle("down", state !== "ready");
    row.style.setProperty("--share", width(rates[at]));
  });
}
