// Comforts only: every page and button works without them.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const controls = (part) => all("a, button:not([hidden]), select, input:not([type=hidden])", part);
const label = (control) => `${control.name} ${control.matches("button, a") ? control.textContent.replace(/\d/g, "") : ""}`;

// What a press or a renewal must not lose: the height, the ticks, what is typed and the focus.
function visitorsPlace() {
  const focused = document.activeElement, part = focused.closest("li[id], section[id], aside, nav");
  return {
    height: scrollY,
    ticked: all("[name=ticked]:checked").map((box) => box.value),
    typed: all("[type=search], [type=text], select").map((field) => field.value),
    // If the focused row goes, the next one takes its place.
    parts: part ? [part, part.nextElementSibling, part.previousElementSibling].map((each) => each?.id) : [],
    label: part && label(focused),
  };
}

function returnTo(place) {
  for (const box of all("[name=ticked]")) box.checked = place.ticked.includes(box.value);
  const parts = place.parts.map((id) => document.getElementById(id)).filter(Boolean);
  const same = parts.flatMap(controls).find((control) => label(control) === place.label);
  (document.querySelector("[data-asks]") ?? same ?? document.getElementById("confirmation"))?.focus({ preventScroll: true });
  scrollTo(0, place.height);
}

function enliven() {
  const tickAll = document.getElementById("tick-all");
  if (!tickAll) return;
  tickAll.parentElement.hidden = false;
  tickAll.onchange = () => all("[name=ticked]").forEach((box) => (box.checked = tickAll.checked));
}

// While a move waits, renew the page whenever it has news: the lists and counts change once the move is made.
async function followMoves() {
  let shown = document.body.textContent;
  for (let pause = 400; document.querySelector("[data-moving]"); pause = Math.min(1.3 * pause, 10000)) {
    await new Promise((resume) => setTimeout(resume, pause));
    const reply = await fetch(location.href).catch(() => null);
    if (!reply?.ok) continue;
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").body;
    if (fresh.textContent === shown) continue;
    shown = fresh.textContent;
    const place = visitorsPlace();
    fresh.querySelector(".shield")?.remove();
    document.body.replaceWith(fresh);
    all("[type=search], [type=text], select").forEach((field, index) => (field.value = place.typed[index] ?? ""));
    enliven();
    returnTo(place);
  }
}

const remember = () => sessionStorage.setItem("place", JSON.stringify(visitorsPlace()));
addEventListener("submit", (event) => event.target.method === "post" && remember());
addEventListener("click", (event) => event.target.id === "close" && remember());
// The focus moves on to the next message, so a key that is held down must not press again.
addEventListener("keydown", (event) => event.repeat && event.target.matches("button") && event.key !== "Tab" && event.preventDefault());

enliven();
if (sessionStorage.place) returnTo(JSON.parse(sessionStorage.place));
sessionStorage.removeItem("place");
followMoves();
