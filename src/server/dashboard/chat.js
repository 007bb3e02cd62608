// The chat box.

class Chat {
  #api;
  #messages = [];
  #stopper = null; // set while a reply streams

  constructor(api) {
    this.#api = api;
    byId("chat-form").addEventListener("submit", (event) => {
      event.preventDefault();
      const question = byId("chat-input").value.trim();
      if (question && !this.#stopper) this.#ask(question);
    });
    // While it reads "Stop" it is a plain button, so that Enter in the input does not press it.
    byId("chat-send").addEventListener("click", (event) => {
      if (!this.#stopper) return;
      event.preventDefault();
      this.#stopper.abort();
    });
    byId("chat-clear").addEventListener("click", () => {
      this.#stopper?.abort();
      this.#messages = [];
      byId("chat-log").replaceChildren();
      byId("chat-clear").hidden = true;
    });
  }

  #setStopper(stopper) {
    this.#stopper = stopper;
    byId("chat-send").type = stopper ? "button" : "submit";
    setText(byId("chat-send"), stopper ? "Stop" : "Send");
  }

  async #ask(question) {
    const messages = this.#messages; // Clear swaps the list, and this turn must not land in the new one
    const asked = { role: "user", content: question };
    const parts = {};
    for (const name of ["reasoning", "content", "error", "timing"]) parts[name] = element("p", name);
    const bubble = element("div", "assistant", ...Object.values(parts));
    bubble.setAttribute("aria-busy", true);
    byId("chat-log").append(element("div", "user", question), bubble);
    byId("chat-log").scrollTop = byId("chat-log").scrollHeight;
    byId("chat-input").value = "";
    byId("chat-clear").hidden = false;
    this.#setStopper(new AbortController());
    try {
      await this.#stream([...messages, asked], parts);
    } catch (error) {
      if (this.#stopper.signal.aborted) appendInChat(parts.timing, "Stopped");
      else appendInChat(parts.error, error instanceof TypeError ? "The server does not answer." : error.message);
    }
    // Many templates refuse two turns of the user in a row, so a question without an answer is forgotten.
    const content = parts.content.textContent;
    if (content) messages.push(asked, { role: "assistant", content });
    bubble.removeAttribute("aria-busy");
    this.#setStopper(null);
  }

  async #stream(messages, parts) {
    const body = { messages, stream: true, stream_options: { include_usage: true } };
    const started = performance.now();
    const response = await this.#api.send("v1/chat/completions", body, this.#stopper.signal);
    if (!response.ok) throw new Error((await readReply(response)).error);
    for await (const { error, choices, usage } of readEvents(response)) {
      if (error) throw new Error(sentence(error.message));
      const delta = choices?.[0]?.delta;
      appendInChat(parts.reasoning, delta?.reasoning_content);
      appendInChat(parts.content, delta?.content);
      if (!usage) continue;
      const seconds = (performance.now() - started) / 1000;
      appendInChat(parts.timing, `${counted(usage.completion_tokens, "token")} in ${formatSeconds(seconds)}`);
    }
  }
}

// The log follows the new text, unless the user has scrolled up to read.
function appendInChat(part, text) {
  if (!text) return;
  const log = byId("chat-log");
  const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  part.append(text);
  if (follows) log.scrollTop = log.scrollHeight;
}
