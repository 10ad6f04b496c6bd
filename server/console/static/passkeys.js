// @ts-check
// Makes passkeys and signs approvals with them. It only fills in the fields of an ordinary form, which
// the server checks like any other.

/** @param {ArrayBuffer} bytes */
const toHex = (bytes) => [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} hex */
const fromHex = (hex) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** The COSE numbers of ES256, EdDSA and RS256. */
const algorithms = [-7, -8, -257];

/** The person's passkeys that work on this site. @param {HTMLFormElement} form */
const knownKeys = (form) => [...form.querySelectorAll("data")].filter((key) => key.dataset.site === location.hostname);

/** @param {HTMLDataElement} key @returns {PublicKeyCredentialDescriptor} */
const describe = (key) => ({ type: "public-key", id: fromHex(key.value) });

/** @param {HTMLFormElement} form @param {string} principal @returns {Promise<Record<string, string>>} */
async function enrol(form, principal) {
  const credential = await navigator.credentials.create({
    publicKey: {
      rp: { id: location.hostname, name: "Remit" },
      // A new id each time, or the authenticator would replace an earlier passkey that still signs.
      user: { id: crypto.getRandomValues(new Uint8Array(16)), name: principal, displayName: principal },
      // Nothing rests on this challenge: an administrator vouches for the key.
      challenge: crypto.getRandomValues(new Uint8Array(32)),
      pubKeyCredParams: algorithms.map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
      excludeCredentials: knownKeys(form).map(describe),
    },
  });
  const { rawId, response } = /** @type {PublicKeyCredential} */ (credential);
  const publicKey = /** @type {AuthenticatorAttestationResponse} */ (response).getPublicKey();
  if (!publicKey) throw new Error("This browser cannot read that passkey's public key. Try another browser.");
  return { site: location.hostname, "public-key": toHex(publicKey), "credential-id": toHex(rawId) };
}

/** @param {HTMLFormElement} form @param {string} challenge @returns {Promise<Record<string, string>>} */
async function sign(form, challenge) {
  const keys = knownKeys(form);
  if (keys.length === 0) throw new Error(`Your passkeys are for ${form.querySelector("data")?.dataset.site}. Open the console there.`);
  const credential = await navigator.credentials.get({
    publicKey: { rpId: location.hostname, challenge: fromHex(challenge), allowCredentials: keys.map(describe), userVerification: "required" },
  });
  const { rawId, response } = /** @type {PublicKeyCredential} */ (credential);
  const { authenticatorData, clientDataJSON, signature } = /** @type {AuthenticatorAssertionResponse} */ (response);
  return {
    passkey: keys.find((key) => key.value === toHex(rawId))?.dataset.passkey ?? "unknown",
    "authenticator-data": toHex(authenticatorData),
    "client-data": toHex(clientDataJSON),
    signature: toHex(signature),
  };
}

function checkBrowser() {
  if (/^[\d.]+$|^\[/.test(location.hostname)) {
    throw new Error("Passkeys need a host name, and this page has an IP address. On your own machine, sign in with localhost in its place.");
  }
  if (!window.PublicKeyCredential) throw new Error("This browser offers no passkeys here. They need HTTPS, and some apps' built-in browsers lack them.");
}

/** @param {unknown} failure */
function explain(failure) {
  if (!(failure instanceof Error)) return String(failure);
  if (failure.name === "NotAllowedError") return "It was cancelled, it took too long, or the device could not verify you.";
  if (failure.name === "InvalidStateError") return "That device already holds one of your passkeys.";
  return failure.message;
}

/**
 * Sends the form as it was when the person pressed the button. A refresh may have replaced it while the
 * device asked, and what was signed is what they saw.
 * @param {string} action @param {[string, FormDataEntryValue][]} fields
 */
function send(action, fields) {
  const form = Object.assign(document.createElement("form"), { method: "post", action, hidden: true });
  form.append(...fields.map(([name, value]) => Object.assign(document.createElement("input"), { type: "hidden", name, value })));
  document.body.append(form);
  form.submit();
}

let asking = false;

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || event.submitter?.hasAttribute("formaction")) return;
  const { enrol: principal, challenge } = form.dataset;
  if (!principal && !challenge) return;
  event.preventDefault();
  if (asking) return;
  asking = true;
  const typed = [...new FormData(form)];
  try {
    checkBrowser();
    const made = challenge ? await sign(form, challenge) : await enrol(form, principal ?? "");
    send(form.action, [...typed, ...Object.entries(made)]);
  } catch (failure) {
    const notice = document.querySelector("[data-trouble]");
    if (notice instanceof HTMLElement) Object.assign(notice, { textContent: `Nothing was recorded. ${explain(failure)}`, hidden: false });
  } finally {
    asking = false;
  }
});
