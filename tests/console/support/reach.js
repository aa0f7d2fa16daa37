// What a pointer can use on a page, against what the keyboard reaches.

/** Runs in the page, before the console's own code. */
function install() {
  const NATIVE = "a[href], button, input, select, textarea, summary";
  /** @type {WeakSet<EventTarget>} */
  const listening = new WeakSet();
  const { addEventListener } = EventTarget.prototype;
  /** @type {typeof addEventListener} */
  EventTarget.prototype.addEventListener = function (type, listener, options) {
    // One that captures only guards the controls inside it.
    if (/click|contextmenu|(mouse|pointer)(down|up)/.test(type) && !Object(options).capture) listening.add(this);
    addEventListener.call(this, type, listener, options);
  };
  /** @type {Set<Element>} */
  const unreached = new Set();
  /** @type {Set<Element>} */
  const unseen = new Set();

  /** @param {Element} node */
  const scrolls = (node) =>
    /auto|scroll/.test(getComputedStyle(node).overflow) &&
    (node.scrollHeight > node.clientHeight + 1 || node.scrollWidth > node.clientWidth + 1);
  /** @param {Element | null} node */
  const hasHand = (node) => Boolean(node && getComputedStyle(node).cursor === "pointer");
  /** Enter and Space click only a native control. The menu's listener just closes it behind a link. @param {Element} node */
  const isPointerOnly = (node) =>
    !node.matches(`${NATIVE}, label:has(input), .sidebar nav`) &&
    (listening.has(node) || (hasHand(node) && !hasHand(node.parentElement)));

  /** @param {Element} node */
  function isCovered(node) {
    const { left, right, top, bottom } = node.getClientRects()[0];
    const y = (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2;
    const hit = document.elementFromPoint((left + right) / 2, y);
    for (let over = hit; over && !over.contains(node); over = over.parentElement) {
      if (/sticky|fixed/.test(getComputedStyle(over).position)) return true;
    }
    return !hit;
  }
  window.addEventListener("keyup", () => {
    const node = document.activeElement;
    if (!node || node === document.body) return;
    if (unreached.has(node) && (getComputedStyle(node).outlineStyle === "none" || isCovered(node))) unseen.add(node);
    // Arrow keys scroll what the focus is inside.
    for (const each of unreached) if (each.contains(node) && !isPointerOnly(each)) unreached.delete(each);
  });

  /** A part that was drawn again meanwhile cannot be judged. @param {Set<Element>} nodes */
  const shown = (nodes) => [...nodes].filter((node) => node.isConnected).map((node) => node.outerHTML.slice(0, 160));
  const reach = {
    /** @param {Element} area */
    begin(area) {
      for (const nodes of [unreached, unseen]) nodes.clear();
      for (const node of area.querySelectorAll("*")) {
        if (!node.checkVisibility({ visibilityProperty: true }) || node.matches(":disabled")) continue;
        if (node.matches(NATIVE) || scrolls(node) || isPointerOnly(node)) unreached.add(node);
      }
      return unreached.size;
    },
    unreached: () => shown(unreached),
    unseen: () => shown(unseen),
  };
  Object.assign(window, { reach });
}

/** Call it before the page is opened. Gives what finds the faults of the page that is shown. @param {import("playwright-core").Page} page */
export async function watchReach(page) {
  await page.addInitScript(install);
  /** @param {string} method @returns {Promise<string[]>} */
  const ask = (method) => page.evaluate(`reach.${method}()`);
  /** @param {string} key @param {number} times */
  const press = async (key, times) => {
    for (let done = 0; done < times; done++) await page.keyboard.press(key);
  };

  /** @param {string} selector The part to look at, unless a dialog is open. */
  return async (selector) => {
    const area = page.locator(`body:not(:has(dialog)) ${selector}, dialog`).first();
    const count = await area.evaluate(async (area) => {
      for (const folded of area.querySelectorAll("details")) folded.open = true;
      await new Promise(requestAnimationFrame);
      area.querySelector("h1")?.focus();
      return Reflect.get(window, "reach").begin(area);
    });
    // Enough to go round the whole page, the sections included.
    for (let left = count + 40; left > 0 && (await ask("unreached")).length; left -= 10) await press("Tab", 10);
    for (const toolbar of await area.getByRole("toolbar").all()) {
      await toolbar.locator('[tabindex="0"]').press("Home");
      await press("ArrowDown", await toolbar.getByRole("button").count());
    }
    return [
      ...(await ask("unreached")).map((html) => `not reached: ${html}`),
      ...(await ask("unseen")).map((html) => `its focus is not seen: ${html}`),
    ];
  };
}
