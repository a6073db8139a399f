// Fills a form in from its presets, and sends it without leaving the page. The server never sends a
// key back, so a new page would have lost it.

const form = document.querySelector("form[data-in-place]");
const verdict = document.getElementById("verdict");

form.addEventListener("change", ({ target }) => {
  for (const [property, fields] of Object.entries(target.selectedOptions?.[0]?.dataset ?? {})) {
    for (const [name, text] of Object.entries(JSON.parse(fields))) {
      form.elements[name][property] = text;
    }
  }
});

function say(tone, textContent) {
  const className = `notice ${tone}`;
  verdict.replaceChildren(Object.assign(document.createElement("p"), { className, textContent }));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = true;
  say("info", "Waiting for the server and the endpoint…");
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const reply = await fetch(form.action, { method: "POST", body });
    if (reply.redirected) return location.assign(reply.url);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = page.getElementById("verdict");
    if (fresh) verdict.replaceChildren(...fresh.children);
    else say("bad", page.querySelector("main p").textContent);
  } catch {
    say("bad", "The server did not answer. Sending the form again creates no second run.");
  } finally {
    form.ariaBusy = null;
  }
});
