// The history of rebalances, and the button that asks for one.

class Rebalances {
  #isAsking = false;
  #shownHistory = "";

  constructor(api, onDone) {
    byId("rebalance").addEventListener("click", async () => {
      this.#isAsking = byId("rebalance").disabled = true;
      setNote(byId("rebalance-error"), "");
      const { error } = await api.call("eplb/rebalance", {});
      this.#isAsking = false;
      setNote(byId("rebalance-error"), error);
      onDone();
    });
  }

  show(balancer) {
    const isMoving = balancer.state !== "idle";
    let state = `placement ${balancer.epoch}`;
    if (balancer.pinned) state += ", pinned until you rebalance";
    if (isMoving) state = `${balancer.phase} experts…`;
    if (balancer.waiting_for?.length) state += ` waiting for ${counted(balancer.waiting_for.length, "rank")}`;
    setText(byId("balancer-state"), state);
    byId("rebalance").disabled = this.#isAsking || isMoving;
    this.#showHistory(balancer.history, "None yet.");
  }

  showAbsent(reason) {
    this.disable();
    setText(byId("balancer-state"), "");
    this.#showHistory([], reason);
  }

  disable() {
    byId("rebalance").disabled = true;
  }

  #showHistory(history, noteIfEmpty) {
    setNote(byId("history-note"), history.length ? "" : noteIfEmpty);
    byId("history-frame").hidden = !history.length;
    const version = new Date().toDateString() + JSON.stringify(history);
    if (version === this.#shownHistory) return;
    this.#shownHistory = version;
    byId("history").replaceChildren(...history.toReversed().flatMap(historyRows));
  }
}

function historyRows(result) {
  const [before, after] = [result.balancedness_before, result.balancedness_after];
  const outcome = element("b", after > before ? "better" : "", formatBalance(after));
  const cells = [
    element("td", "", formatTime(result.ended_at)),
    element("td", "optional", result.automatic ? "the balancer" : "a request"),
    element("td", "", `${formatBalance(before)} → `, outcome),
    element("td", "", formatCount(result.moved)),
    element("td", "optional", formatBytes(result.bytes)),
    element("td", "", formatSeconds(result.seconds)),
    element("td", "optional", formatSeconds(result.switch_seconds)),
  ];
  const row = element("tr", "", ...cells);
  if (!result.error) return [row];
  const cause = element("td", "error", `Failed: ${result.error}`);
  cause.colSpan = cells.length;
  return [row, element("tr", "", cause)];
}
