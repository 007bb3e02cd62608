// The header, and the banner that says what is wrong.

function showModel({ id, max_model_len }, ranks) {
  const hosts = new Set(ranks.map(({ host }) => host)).size;
  const where = counted(ranks.length, "rank") + (hosts > 1 ? ` on ${hosts} hosts` : "");
  setText(byId("model"), id);
  setText(byId("shape"), `${where} · context of ${formatCount(max_model_len)}`);
  document.title = `${id} · Ballast`;
}

function showHealth(reply) {
  const { status, reason, last_loss, absent_hosts = [] } = reply.body ?? {};
  const troubles = absent_hosts.map((absent) => `Host ${absent.host} is absent: ${absent.reason}.`);
  if (reason) troubles.unshift(sentence(reason));
  let [label, tone] = troubles.length ? ["Degraded", ""] : ["Serving", "good"];
  if (status === "loading") [label, tone] = ["Loading", ""];
  if (status === "draining") [label, tone] = ["Shutting down", ""];
  if (status === "unavailable") [label, tone] = ["Unavailable", "bad"];
  if (!status) {
    [label, tone] = ["Offline", "bad"];
    troubles.push(`${reply.error} This page keeps trying.`);
  }
  setText(byId("status"), label);
  byId("status").className = tone;
  byId("status").title = last_loss ? `Last loss: ${last_loss}` : "";
  setNote(byId("trouble"), troubles.join("\n"));
  document.body.classList.toggle("stale", !status);
}
