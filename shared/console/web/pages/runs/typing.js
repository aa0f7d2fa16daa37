// Makes leaving a page ask first while it holds words that were typed and not sent.

/** @param {View} view */
export function noteTyping(view) {
  /** @type {NodeListOf<HTMLInputElement>} */
  const controls = document.querySelectorAll('.composer textarea, [data-status="pending"] :is(textarea, [type=text])');
  view.unsaved = [...controls].some(({ value }) => value.trim()) || Boolean(document.querySelector(".chosen li"));
}
