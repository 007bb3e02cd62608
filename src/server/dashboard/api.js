// Requests to the server, with the keys that the user gave. The keys stay in memory.

const POLL_TIMEOUT_MS = 8000;

class Api {
  authorization = { api: "", admin: "" };

  // A header holds bytes, and fetch throws on any wider character.
  setKey(kind, key, isPassword) {
    const bytes = String.fromCharCode(...new TextEncoder().encode(key));
    this.authorization[kind] = isPassword ? `Basic ${btoa(bytes)}` : `Bearer ${bytes}`;
  }

  // A GET, or a POST if there is a body. Paths are relative, so that the page works behind a proxy's prefix.
  send(path, body, signal) {
    const { api, admin } = this.authorization;
    const authorization = path.startsWith("eplb") ? admin || api : api || admin;
    return fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: {
        ...(body && { "Content-Type": "application/json" }),
        ...(authorization && { Authorization: authorization }),
      },
      cache: "no-store",
      signal,
    });
  }

  // Never throws: the status is 0 if the server did not answer. A POST may take as long as it needs.
  async call(path, body) {
    try {
      return await readReply(await this.send(path, body, body ? null : AbortSignal.timeout(POLL_TIMEOUT_MS)));
    } catch {
      return { ok: false, status: 0, body: null, error: "The server does not answer." };
    }
  }
}

async function readReply(response) {
  const { ok, status, headers } = response;
  const body = await (headers.get("Content-Type")?.includes("json") ? response.json() : response.text());
  return { ok, status, body, error: ok ? "" : sentence(body?.error?.message ?? `the server answered ${status}`) };
}

const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

// The JSON of each server-sent event.
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) throw new Error("The reply was cut off.");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) {
      if (line.startsWith("data: [DONE]")) return;
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}
