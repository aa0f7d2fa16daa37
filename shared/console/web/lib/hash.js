// SHA-256, which names a file, and an end user in the audit log.

/** @param {Blob} content */
export async function sha256Of(content) {
  if (!isSecureContext) {
    throw new Error("Browsers hash only on https or localhost. Open the console there, or use the oa command.");
  }
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await content.arrayBuffer()));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
