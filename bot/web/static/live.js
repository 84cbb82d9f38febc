// Keeps the page current by fetching it again. Without this script the pages work, but stand still.
const EVERY_MS = 3000;
const toggle = document.getElementById("live");
let paused = false;

function say(state) {
  toggle.textContent = state;
  toggle.dataset.state = state;
}

function replaceMain(fresh) {
  const main = document.querySelector("main");
  if (main.isEqualNode(fresh) || !getSelection().isCollapsed) return;
  const focused = document.activeElement;
  const twins = (root) => [...root.querySelectorAll("a")].filter((a) => a.href === focused.href);
  const nth = twins(main).indexOf(focused);
  main.replaceChildren(...fresh.childNodes);
  if (nth >= 0) (twins(main)[nth] ?? twins(main)[0] ?? main).focus({ preventScroll: true });
}

async function refresh() {
  if (!paused && !document.hidden) {
    try {
      const reply = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
      if (reply.status === 404) location.reload(); // signed out, or no longer public
      if (!reply.ok) throw new Error(reply.statusText);
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (!paused) replaceMain(page.querySelector("main"));
      say(paused ? "Paused" : "Live");
    } catch {
      say(paused ? "Paused" : "Offline");
    }
  }
  setTimeout(refresh, EVERY_MS);
}

toggle.hidden = false;
toggle.addEventListener("click", () => {
  paused = !paused;
  say(paused ? "Paused" : "Live");
});
setTimeout(refresh, EVERY_MS);
