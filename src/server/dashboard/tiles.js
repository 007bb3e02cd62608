// The top row: throughput and balancedness over the last minute, and the requests' figures.

function showTiles(metrics) {
  const series = (valueAt) => metrics.samples.map((_, at) => valueAt(at));
  for (const [id, counter] of [
    ["generated", "generation_tokens_total"],
    ["prompt", "prompt_tokens_total"],
  ]) {
    const rates = series((at) => metrics.rate(counter, at));
    const peak = Math.max(0, ...rates.filter(Number.isFinite));
    showTile(byId(id), metrics, rates, { low: 0, high: Math.max(peak, 1), format: formatCount });
  }
  const balance = series((at) => metrics.value("balancedness", at));
  const low = Math.floor(10 * Math.min(0.9, ...balance.filter(Number.isFinite)) - 0.2) / 10;
  showTile(byId("balance"), metrics, balance, { low: Math.max(low, 0), high: 1, format: formatBalance });

  const waiting = metrics.value("requests_waiting") + metrics.value("requests_held");
  setText(byId("requests"), `${formatCount(metrics.value("requests_running"))} / ${formatCount(waiting)}`);
  setText(byId("first-token"), formatSeconds(metrics.mean("time_to_first_token_seconds")));
  setText(byId("between-tokens"), formatSeconds(metrics.mean("inter_token_seconds")));
  setText(byId("cached"), formatPercent(metrics.ratio("cached_prompt_tokens_total", "prompt_tokens_total")));
  setText(byId("kv"), formatPercent(metrics.value("kv_pages_used") / metrics.value("kv_pages")));
}

function showTile(tile, metrics, values, { low, high, format }) {
  const { samples } = metrics;
  const x = (at) => 100 - (100 * (samples.at(-1).time - samples[at].time)) / HISTORY_SECONDS;
  const y = (at) => 98 - (92 * (values[at] - low)) / (high - low);

  const runs = [[]];
  let moves = "";
  values.forEach((value, at) => {
    if (!samples[at].seconds || !Number.isFinite(value)) runs.push([]);
    if (Number.isFinite(value)) runs.at(-1).push([x(at), y(at)]);
    if (metrics.value("placement_epoch", at) > metrics.value("placement_epoch", at - 1)) moves += `M${x(at)} 0V100`;
  });
  const lines = runs.filter((run) => run.length > 1);
  const draw = (part, path) => tile.querySelector(part).setAttribute("d", path);
  draw(".line", lines.map((run) => `M${run.join("L")}`).join(""));
  draw(".area", lines.map((run) => `M${run.join("L")}V100H${run[0][0]}Z`).join(""));
  draw(".moves", moves);

  setText(tile.querySelector("b"), format(values.at(-1)));
  const range = `${low} to ${formatCompact(high)}, last minute`;
  setText(tile.querySelector(".range"), lines.length ? range : "");
}
