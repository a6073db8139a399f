// Wakes the islands, and keeps the parts of a page that are marked `data-live` up to date.

let app;

async function hydrate(root) {
  const islands = root.querySelectorAll("leptos-island");
  if (islands.length === 0) return;
  app ??= import("./app.js").then(async (module) => {
    await module.default();
    module.hydrate();
    return module;
  });
  const module = await app;
  for (const island of islands) module[island.dataset.component](island);
}

// `data-live` holds a stamp of the part's content. A part in the reader's hands waits its turn.
async function swap(fresh) {
  let pending = false;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.dataset.live === part.dataset.live) continue;
    if (part.querySelector(":active, select:focus, [type=search]:focus")) {
      pending = true;
      continue;
    }
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    for (const { id } of part.querySelectorAll("details[open][id]")) {
      fresh.getElementById(id)?.setAttribute("open", "");
    }
    part.replaceWith(next);
    await hydrate(next);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  return pending;
}

// A page asks again only while the server marks it `data-refresh`.
async function refresh() {
  const { dataset } = document.body;
  while ("refresh" in dataset) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    if (document.hidden) continue;
    const address = location.href;
    const reply = await fetch(address).catch(() => null);
    if (reply?.status === 404) return location.reload();
    const html = reply?.ok && (await reply.text().catch(() => null));
    document.body.classList.toggle("offline", !html);
    if (!html || address !== location.href) continue;
    const fresh = new DOMParser().parseFromString(html, "text/html");
    // A new build's islands need its own wasm.
    const script = (page) => page.querySelector("script[src]").getAttribute("src");
    if (script(fresh) !== script(document)) return location.reload();
    if (!(await swap(fresh)) && !("refresh" in fresh.body.dataset)) delete dataset.refresh;
  }
}

await hydrate(document);
if (document.querySelector(".trajectory")) await import("./trajectory.js");
if (document.querySelector("[data-in-place]")) await import("./forms.js");
if (document.querySelector("form#upload")) await import("./upload.js");
document.body.dataset.ready = "";
refresh();
