// Polls the server while the tab is visible, and hands the replies to the panels.
// All scripts are joined into one, so nothing may use another file's names before DOMContentLoaded.

const POLL_INTERVAL_MS = 1000;

class Dashboard {
  #api = new Api();
  #metrics = new Metrics();
  #heatMap = new HeatMap();
  #keyForm = new KeyForm(this.#api, () => this.#wake());
  #rebalances = new Rebalances(this.#api, () => this.#wake());
  #wake = () => {};

  async run() {
    new Chat(this.#api);
    document.addEventListener("visibilitychange", () => this.#wake());
    for (;;) {
      const next = new Promise((resolve) => {
        this.#wake = resolve;
        if (!document.hidden) setTimeout(resolve, POLL_INTERVAL_MS);
      });
      if (!document.hidden) await this.#poll().catch(reportError);
      await next;
    }
  }

  async #poll() {
    const time = performance.now() / 1000;
    const paths = ["metrics", "health", "v1/models", "eplb"];
    const [metrics, health, models, balancer] = await Promise.all(paths.map((path) => this.#api.call(path)));
    showHealth(health);
    const ranks = health.body?.ranks;
    // The last picture stays, dimmed.
    if (!ranks) return this.#rebalances.disable();

    this.#keyForm.show(models, balancer);
    if (models.ok) showModel(models.body.data[0], ranks);
    this.#metrics.add(metrics.ok ? metrics.body : "", time);
    showTiles(this.#metrics);
    showRanks(ranks, this.#metrics);

    const loads = balancer.ok ? await this.#api.call("eplb/loads") : balancer;
    if (loads.ok) {
      this.#heatMap.show(balancer.body, loads.body);
      this.#rebalances.show(balancer.body);
    } else if (loads.status) {
      this.#heatMap.showAbsent(loads.status === 401 ? "Enter the key above to see the experts." : loads.error);
      this.#rebalances.showAbsent("Not available.");
    }
  }
}

document.addEventListener("DOMContentLoaded", () => new Dashboard().run());
