// Pages work without this, but for links that sign in, and following work as it goes on.
"use strict";

// A link keeps its ticket after the #, which browsers send to no server, log or Referer.
function redeemLink() {
  const field = document.querySelector("input[name=link]");
  if (!field || ["", "#main"].includes(location.hash)) return;
  field.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  field.form.submit();
}

function isInUse(main) {
  const typed = [...main.querySelectorAll("textarea")].some((one) => one.value || one === document.activeElement);
  return typed || main.querySelector("details[open] > form") || !getSelection().isCollapsed;
}

async function follow(shown) {
  const main = document.querySelector("main[data-live]");
  if (!main) return;
  const warning = document.querySelector("#stale");
  try {
    if (!document.hidden) {
      const response = await fetch(location.href, { redirect: "error", signal: AbortSignal.timeout(15000) });
      const text = await response.text();
      warning.hidden = response.ok;
      if (response.ok && text !== shown && !isInUse(main)) {
        replace(main, new DOMParser().parseFromString(text, "text/html").querySelector("main"));
        shown = text;
      }
    }
  } catch {
    // The service is restarting, or the session has ended. What is shown stays.
    warning.hidden = false;
  }
  setTimeout(follow, 2000, shown);
}

// Keeps what the reader has opened, and where the keyboard is.
function replace(main, fresh) {
  const key = (one) => `${one.tagName} ${one.id} ${one.getAttribute("href") ?? one.ariaLabel ?? one.textContent}`;
  const controls = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
  const open = new Map([...main.querySelectorAll("summary")].map((one) => [key(one), one.parentNode.open]));
  for (const one of fresh.querySelectorAll("summary")) one.parentNode.open = open.get(key(one)) ?? one.parentNode.open;
  const focused = main.contains(document.activeElement) && key(document.activeElement);
  main.replaceWith(fresh);
  controls(fresh).find((one) => key(one) === focused)?.focus({ preventScroll: true });
}

for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}
addEventListener("hashchange", redeemLink);
redeemLink();
setTimeout(follow, 2000);
