// The form that asks for whichever key the server wants next.

class KeyForm {
  #api;
  #kind = null;
  #isPassword = false;

  constructor(api, onEntered) {
    this.#api = api;
    byId("key-form").addEventListener("submit", (event) => {
      event.preventDefault();
      api.setKey(this.#kind, byId("key").value, this.#isPassword);
      byId("key").value = "";
      onEntered();
    });
  }

  show(apiReply, adminReply) {
    this.#kind = apiReply.status === 401 ? "api" : adminReply.status === 401 ? "admin" : null;
    byId("key-form").hidden = !this.#kind;
    if (!this.#kind) return;
    this.#isPassword = this.#kind === "admin" && adminReply.error.includes("Basic");
    const refusal = this.#api.authorization[this.#kind] ? "That was refused. " : "";
    const request =
      this.#kind === "api"
        ? "This server needs its API key."
        : `To see the experts, enter ${this.#isPassword ? "user:password of --eplb-config" : "the admin key"}.`;
    setText(byId("key-label"), refusal + request);
  }
}
